"""Maximum-likelihood fits on a given undirected graph."""
