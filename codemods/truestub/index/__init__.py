"""A lazy, static picture of a project: its modules, names, classes and declared types."""
