"""Types from either side in one form, and the rules for comparing them."""
