"""Write a type so that it resolves at one place in one file."""
