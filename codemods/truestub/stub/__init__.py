"""`truestub stub`: write the first stubs, from the running modules and from their source."""
