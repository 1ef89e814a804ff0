"""Find stubs, and read what they declare."""
