"""What bodies do with their parameters, and what callers pass to them."""
