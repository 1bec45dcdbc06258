"""How a table is read, and the sufficient statistics that every method stands on."""
