"""From the types of some values to the type that their author would write."""
