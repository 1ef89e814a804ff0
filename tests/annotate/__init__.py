"""Tests of `truestub.annotate`."""
