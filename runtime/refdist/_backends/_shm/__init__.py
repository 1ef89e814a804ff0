"""The shared-memory backend. `_backend.py` is the way in, and `csrc/` moves the data."""
