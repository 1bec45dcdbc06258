"""Graph types and their theory."""
