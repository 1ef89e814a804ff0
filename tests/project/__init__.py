"""Tests of `truestub.project`."""
