"""Lets `python -m truestub` run the command line."""

import sys

from truestub.cli import main

if __name__ == "__main__":
    sys.exit(main())
