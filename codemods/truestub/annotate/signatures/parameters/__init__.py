"""The types of parameters, from evidence."""
