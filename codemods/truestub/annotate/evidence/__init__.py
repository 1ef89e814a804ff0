"""The sources of evidence, one to a file. `solver/ranking.py` lists them."""
