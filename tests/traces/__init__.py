"""Tests of `truestub.model`."""
