"""Weigh the evidence for each site, and revisit a site when what it depends on changes."""
