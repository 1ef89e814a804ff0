"""`truestub annotate`: index the project, infer, decide, spell, rewrite and verify."""
