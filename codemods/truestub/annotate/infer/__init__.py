"""Work out what each function returns."""
