"""The types that docstrings give."""
