"""Questions under one piece of evidence: exact where possible, and otherwise simulated."""
