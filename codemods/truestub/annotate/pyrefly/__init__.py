"""Expression types from pyrefly. Nothing outside this package knows how it is asked."""
