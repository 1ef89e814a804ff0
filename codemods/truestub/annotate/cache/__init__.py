"""Reuse an earlier run: all of it if nothing has changed, and else what the edits leave true."""
