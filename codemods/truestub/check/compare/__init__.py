"""Hold each declaration of a stub against the runtime, and yield findings."""
