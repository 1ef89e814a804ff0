"""Annotate the variables and attributes that a checker cannot infer."""
