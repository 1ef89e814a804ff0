"""Turn annotated Python source into a stub. The running module settles what the text cannot."""
