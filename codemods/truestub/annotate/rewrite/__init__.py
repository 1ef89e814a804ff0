"""Turn decided annotations into new file contents, and prove that nothing else changed."""
