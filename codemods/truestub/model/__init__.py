"""Plain values that every other folder shares: names, types, sites, evidence and codes."""
