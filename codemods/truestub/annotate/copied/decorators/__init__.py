"""The types of decorators that hand on their arguments."""
