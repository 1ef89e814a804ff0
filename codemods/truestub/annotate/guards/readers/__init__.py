"""Who reads a function's annotations at run time. `search.py` is the way in."""
