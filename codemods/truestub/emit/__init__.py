"""Types as text, edits to a file, and the proof that nothing else changed."""
