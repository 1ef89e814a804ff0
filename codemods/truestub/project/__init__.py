"""Settings, files, interpreters and the cache: all that a run takes from the machine."""
