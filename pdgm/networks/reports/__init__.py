"""A network for its reader: summaries, diagnostics, pictures and plots."""
