"""Decide the sites that the code alone leaves open, from samples and from suggestions."""
