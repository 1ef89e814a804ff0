"""Tests of `truestub.index`."""
