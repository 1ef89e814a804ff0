"""Read, strip and compare return annotations."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

Def = ast.FunctionDef | ast.AsyncFunctionDef

_SYNONYMS = {
    "Never": "NoReturn", "LiteralString": "str", "List": "list", "Dict": "dict", "Set": "set",
    "FrozenSet": "frozenset", "Tuple": "tuple", "Type": "type",
}  # fmt: skip
_ITERATORS = {
    "Generator": "Iterator", "Iterable": "Iterator",
    "AsyncGenerator": "AsyncIterator", "AsyncIterable": "AsyncIterator",
}  # fmt: skip


def defs(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Def]]:
    """Every function under `node` with its dotted name, in source order."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Def):
            yield prefix + child.name, child
        if isinstance(child, Def | ast.ClassDef):
            yield from defs(child, f"{prefix}{child.name}.")
        else:
            yield from defs(child, prefix)


def strip_returns(source: bytes, only: Collection[str] | None = None) -> bytes:
    """Remove `-> T` from every function (or those named in `only`), overloads aside."""
    starts = [0]
    for line in source.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    cuts = []
    for _, fn in defs(ast.parse(source)):
        overload = any(ast.unparse(d).endswith("overload") for d in fn.decorator_list)
        if fn.returns is None or overload or (only is not None and fn.name not in only):
            continue
        assert fn.returns.end_lineno is not None and fn.returns.end_col_offset is not None
        arrow = source.rindex(b"->", 0, starts[fn.returns.lineno - 1] + fn.returns.col_offset)
        colon = source.index(b":", starts[fn.returns.end_lineno - 1] + fn.returns.end_col_offset)
        cuts.append((len(source[:arrow].rstrip(b" ")), colon))
    for start, end in sorted(cuts, reverse=True):
        source = source[:start] + source[end:]
    return source


def canonical(
    node: ast.expr, *, owner: str = "", literals: bool = False, shadowed: Collection[str] = ()
) -> str:
    """One spelling per type: quotes, module prefixes, union order and aliases do not count.

    `Self` reads as `owner`; a generator reads as an iterator of what it yields; `Literal[1]`
    reads as `int` unless `literals` is set; a bare name in `shadowed` equals nothing else.
    """

    def members(n: ast.expr) -> set[str]:
        if isinstance(n, ast.Constant) and isinstance(n.value, str):
            try:
                return members(ast.parse(n.value.strip(), mode="eval").body)
            except SyntaxError:
                return {repr(n.value)}
        if isinstance(n, ast.BinOp):
            return members(n.left) | members(n.right)
        if isinstance(n, ast.List):
            return {f"[{', '.join(map(spell, n.elts))}]"}
        if isinstance(n, ast.Subscript):
            head = spell(n.value)
            args = n.slice.elts if isinstance(n.slice, ast.Tuple) else [n.slice]
            if head == "Optional":
                return members(args[0]) | {"None"}
            if head == "Union":
                return {m for a in args for m in members(a)}
            if head == "Literal":
                return {literal(a) for a in args}
            if head in _ITERATORS:
                head, args = _ITERATORS[head], args[:1]
            return {f"{head}[{', '.join(map(spell, args))}]"}
        if isinstance(n, ast.Name) and n.id in shadowed:
            return {f"<shadowed {n.id}>"}
        name = n.attr if isinstance(n, ast.Attribute) else ast.unparse(n)
        return {owner if name == "Self" and owner else _SYNONYMS.get(name, name)}

    def literal(n: ast.expr) -> str:
        if isinstance(n, ast.Constant) and not literals:
            return "None" if n.value is None else type(n.value).__name__
        return f"Literal[{ast.unparse(n)}]"

    def spell(n: ast.expr) -> str:
        return " | ".join(sorted(members(n)))

    return spell(node)
