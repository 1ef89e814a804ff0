"""Fixtures, case data and graders that several tests share. Benchmarks may use them too."""
