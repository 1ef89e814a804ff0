"""Turn the corrections that findings carry into new text for a stub."""
