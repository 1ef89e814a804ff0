"""Tests of `truestub.cli`."""
