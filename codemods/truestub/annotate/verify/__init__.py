"""Have the project's own checkers judge the edits, and withdraw those that they object to."""
