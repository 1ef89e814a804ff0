"""What `truestub report` finds out: how much is typed, and what to type next."""
