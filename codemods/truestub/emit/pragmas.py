"""The comments that tell other tools what to do, as they bear on wrapping a signature."""

from __future__ import annotations

import re
from itertools import pairwise

from truestub.emit.layout import margin_of
from truestub.project.source import Source

# The comments that formatters leave out of a line's width.
_PRAGMA = re.compile(
    r"(?i)#\s*(noqa|nosec|pyre-|(type|pyright|pyrefly|pylint|ty|ruff|fmt|flake8)\s*:)"
)
_NOQA = re.compile(r"(?i)#\s*noqa:\s*([A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*)")
_IGNORE = re.compile(r"#\s*type:\s*ignore\[([^\]]*)\]")
_BLANKET = re.compile(r"#\s*(type|pyright|pyrefly|ty):\s*ignore(?!\s*\[)")
_SWITCH = re.compile(rb"# fmt: ?(off|on)")
_DEFINITION = re.compile(rb"[\r\n]([ \t]*)(?:async|def|class) ")

# Linters report these at the name of a function, and the rest at a parameter.
_NOQA_AT_NAME = re.compile(
    r"(?i)A00[13]|ANN2|ASYNC|B0(19|27)|C901|D\d|DOC|E[37]0|E743|F811|N80[27]|PL[RW]|PT|RUF029|UP047"
)
# mypy reports these at a parameter, and the rest at the `def`.
_IGNORE_AT_PARAMETER = {"assignment", "attr-defined", "name-defined", "type-arg", "valid-type"}


def is_pragma(comment: str) -> bool:
    return bool(_PRAGMA.search(comment))


def unformatted_lines(source: Source) -> set[int]:
    """`# fmt: off` holds until `# fmt: on`, or to the end of its block."""
    lines: set[int] = set()
    switches = [(each.start(), each[1]) for each in _SWITCH.finditer(source.data)]
    for (start, word), (end, _) in pairwise([*switches, (len(source.data), b"on")]):
        if word == b"off":
            first = source.line_at(start)
            depth = len(margin_of(source.line(first)))
            definitions = _DEFINITION.finditer(source.data, start, end)
            end = next((each.start() for each in definitions if len(each[1]) < depth), end)
            lines.update(range(first + 1, source.line_at(end) + 1))
    return lines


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
