"""Run a function on several ranks, each forked from a server that has torch loaded."""
