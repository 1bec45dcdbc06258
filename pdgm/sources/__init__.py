"""Tables, seen through their sums: pandas, Dask and covariance matrices."""
