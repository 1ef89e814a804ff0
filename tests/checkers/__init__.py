"""Tests of `truestub.checkers`."""
