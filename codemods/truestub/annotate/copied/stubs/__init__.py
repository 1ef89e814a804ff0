"""Signatures copied from hand-written stubs."""
