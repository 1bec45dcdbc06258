"""The engine: features, moments, regression, variance and tails. Arrays in, arrays out."""
