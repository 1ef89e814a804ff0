"""Check a call once for its shape, and say which blocks of its tensors go where."""
