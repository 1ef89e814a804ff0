"""What `--complete` adds: placeholders for the open sites, and ignores for the errors left."""
