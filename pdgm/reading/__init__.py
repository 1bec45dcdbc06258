"""What a column is: the rules that read its values."""
