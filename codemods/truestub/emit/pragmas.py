"""Where the pragmas at the end of a `def` line must go once the signature is wrapped."""

from __future__ import annotations

import re

# The comments that formatters leave out of a line's width.
_PRAGMA = re.compile(
    r"(?i)#\s*(noqa|nosec|pyre-|(type|pyright|pyrefly|pylint|ty|ruff|fmt|flake8)\s*:)"
)
_NOQA = re.compile(r"(?i)#\s*noqa:\s*([A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*)")
_IGNORE = re.compile(r"#\s*type:\s*ignore\[([^\]]*)\]")
_BLANKET = re.compile(r"#\s*(type|pyright|pyrefly|ty):\s*ignore(?!\s*\[)")

# Linters report these at the name of a function, and the rest at a parameter.
_NOQA_AT_NAME = re.compile(
    r"(?i)A00[13]|ANN2|ASYNC|B0(19|27)|C901|D\d|DOC|E[37]0|E743|F811|N80[27]|PL[RW]|PT|RUF029|UP047"
)
# mypy reports these at a parameter, and the rest at the `def`.
_IGNORE_AT_PARAMETER = {"assignment", "attr-defined", "name-defined", "type-arg", "valid-type"}


def is_pragma(comment: str) -> bool:
    return bool(_PRAGMA.search(comment))


def split_pragma(pragma: str, has_plain_parameters: bool) -> tuple[str, str] | None:
    """The comments for the `def` line and for the parameters' line.

    None if only the unwrapped line is sure to keep them working.
    """
    if "E501" in pragma.upper() or (_BLANKET.search(pragma) and not has_plain_parameters):
        return None
    on_def, on_parameters = pragma, ""
    for pattern, form in ((_IGNORE, "# type: ignore[{}]"), (_NOQA, "# noqa: {}")):
        found = pattern.search(on_def)
        codes = re.findall(r"[\w-]+", found[1]) if found else []
        moved = [code for code in codes if _is_at_parameter(code, pattern)]
        if found and moved:
            kept = [code for code in codes if code not in moved]
            remainder = form.format(", ".join(kept)) if kept else ""
            after = on_def[found.end() :]
            on_def = (
                on_def[: found.start()] + remainder + (after if kept else after.lstrip())
            ).rstrip()
            on_parameters += "  " + form.format(", ".join(moved))
    return (on_def, on_parameters) if "#" in on_def or not pragma else ("", pragma)


def _is_at_parameter(code: str, pattern: re.Pattern[str]) -> bool:
    return code in _IGNORE_AT_PARAMETER if pattern is _IGNORE else not _NOQA_AT_NAME.match(code)
