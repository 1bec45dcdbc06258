"""Events and evidence, as mappings or expressions."""
