"""Plant a wrong type in each annotation of a stub, one at a time."""

import ast
import re
from typing import NamedTuple

SWAPS = {"int": "str", "float": "int", "str": "bytes", "bytes": "str", "bool": "str"}


class Plant(NamedTuple):
    symbol: str  # Within the module.
    parameter: str | None
    node: ast.expr

    @property
    def code(self):
        return "observed-argument" if self.parameter else "observed-result"


def plants(node, prefix=""):
    """A place for each annotated parameter, result and attribute."""
    for each in node.body:
        match each:
            case ast.ClassDef(name):
                yield from plants(each, f"{prefix}{name}.")
            case ast.FunctionDef(name, args):
                given = (a for a in ast.walk(args) if isinstance(a, ast.arg) and a.annotation)
                passed = (a for a in given if a.arg not in ("self", "cls"))
                yield from (Plant(prefix + name, a.arg, a.annotation) for a in passed)
                is_setter = any(ast.unparse(d).endswith(".setter") for d in each.decorator_list)
                if each.returns and name not in ("__init__", "__new__") and not is_setter:
                    yield Plant(prefix + name, None, each.returns)
            case ast.AnnAssign(ast.Name(name), annotation) if prefix:
                yield Plant(prefix + name, None, annotation)


def near_miss(node):
    """A type that a person might have written: the next scalar, or the same without its None."""
    text = ast.unparse(node)
    if text.endswith(" | None"):
        return text.removesuffix(" | None")
    swapped = re.sub(r"\b(int|float|str|bytes|bool)\b", lambda found: SWAPS[found[0]], text)
    return swapped if swapped != text else "int"


def planted(text, chosen, wrong=near_miss):
    """The stub with a wrong type at each of these places, which lie on one line each."""
    lines = text.split("\n")
    for node in sorted((each.node for each in chosen), key=lambda each: -each.col_offset):
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + wrong(node) + line[node.end_col_offset :]
    return "\n".join(lines)
