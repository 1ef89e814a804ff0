"""Why an annotation is not copied."""

from __future__ import annotations

from typing import NamedTuple

from truestub.index.scopes import Function
from truestub.model.codes import Reason


class Refusal(NamedTuple):
    function: Function
    parameter: str | None
    reason: Reason
    is_final: bool = True  # Inference must leave the site alone too.
