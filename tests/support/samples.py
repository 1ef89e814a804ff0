"""Small programs for tests that are about something other than inference."""

BARE = "def one():\n    return 1\n"
TYPED = "def one() -> int:\n    return 1\n"
MAYBE = "def maybe(x):\n    return 1 if x else None\n"
