"""The questions that are put to a table: shares, effects and explanations."""
