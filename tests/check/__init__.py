"""Tests of `truestub.check`."""
