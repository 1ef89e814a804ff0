"""Hold declared types against the calls that `truestub trace` recorded."""
