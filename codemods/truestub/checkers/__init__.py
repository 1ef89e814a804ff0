"""pyrefly, mypy and pyright, run on a scratch tree."""
