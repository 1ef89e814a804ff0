"""Find out why a call cannot end: deadlocks, lost ranks and timeouts."""
