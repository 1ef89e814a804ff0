"""Tests of `truestub stub`."""
