"""Plain values to text, HTML, DOT and plots."""
