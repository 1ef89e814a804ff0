"""Stands for the package tests/support, so that a script here can import it without any setup."""

from pathlib import Path

__path__ = [str(Path(__file__).resolve().parents[1] / "tests/support")]
