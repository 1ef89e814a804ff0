"""The versions of torch with which the backend has been run."""

from __future__ import annotations

import warnings

import torch

TESTED = ("2.13", "2.14")


def warn_if_untried(stacklevel: int) -> None:
    if not torch.__version__.startswith(tuple(f"{each}." for each in TESTED)):
        warnings.warn(
            f"refdist's backend has been run only with torch {' and '.join(TESTED)}, and this is "
            f"{torch.__version__}; operations that torch has renamed since will raise",
            stacklevel=stacklevel + 1,
        )
