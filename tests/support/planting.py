"""Plant a wrong type in each annotation of a stub, one at a time."""

import ast
from typing import NamedTuple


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
                yield from (Plant(prefix + name, a.arg, a.annotation) for a in given)
                if each.returns and name not in ("__init__", "__new__"):
                    yield Plant(prefix + name, None, each.returns)
            case ast.AnnAssign(ast.Name(name), annotation) if prefix:
                yield Plant(prefix + name, None, annotation)


def planted(text, chosen, wrong):
    """The stub with the type `wrong` at each of these places, which lie on one line each."""
    lines = text.split("\n")
    for node in sorted((each.node for each in chosen), key=lambda each: -each.col_offset):
        line = lines[node.lineno - 1]
        lines[node.lineno - 1] = line[: node.col_offset] + wrong + line[node.end_col_offset :]
    return "\n".join(lines)
