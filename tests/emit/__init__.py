"""Tests of `truestub.emit`."""
