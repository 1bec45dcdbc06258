"""Questions about every row of a table at once, each under its own gaps."""
