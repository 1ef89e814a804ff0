"""Reasons to leave a function alone, whatever its type."""
