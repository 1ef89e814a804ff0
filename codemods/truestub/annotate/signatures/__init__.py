"""Annotations beyond inferred results: parameters, decorators, type comments and stubs."""
