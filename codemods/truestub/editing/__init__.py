"""Pieces of text editing that both commands need."""
