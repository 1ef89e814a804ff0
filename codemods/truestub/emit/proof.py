"""Prove that a rewritten file parses, and equals the old one but for annotations and imports."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from truestub.emit.header import find_header
from truestub.emit.sections import is_future
from truestub.index.lazy import parse_lazily
from truestub.index.syntax import FunctionNode, is_docstring, is_type_checking, type_parameters
from truestub.project.errors import InputError
from truestub.project.source import Source, last_line, occurrences

_Import = tuple[object, ...]


def prove(
    old: Source, old_tree: ast.Module, new: Source, annotations: int, declared: Sequence[str] = ()
) -> None:
    """Raise `InputError` unless `new` is `old` with that many more annotations, and `declared`.

    `old` must be known to parse. A body whose text is as it was is not parsed again.
    """
    try:
        new_tree = parse_lazily(new, keeps_unannotated=False)
    except InputError as error:
        problem: str | None = f"does not parse ({error.failure.message})"
    else:
        for wanted in (node for text in declared for node in ast.parse(text).body):
            _remove(new_tree.body, wanted)
        problem = _Comparison(old, new).problem(old_tree, new_tree, annotations)
    if problem:
        raise _unproven(old, problem)


def prove_prefaces(old: Source, new: Source) -> None:
    """Raise `InputError` unless the two differ only in overloads and bare annotations."""
    try:
        trees = old.parse(), new.parse()
    except InputError as error:
        raise _unproven(old, f"does not parse ({error.failure.message})") from None
    for node in (node for tree in trees for node in ast.walk(tree)):
        for block in (getattr(node, name, None) for name in ("body", "orelse", "finalbody")):
            if isinstance(block, list):
                block[1:] = [each for each in block[1:] if not _only_declares(each)]
                if block and _only_declares(block[0]):
                    # A string that follows it is no docstring, on either side.
                    block[:1] = [ast.Pass()] if block[1:] and is_docstring(block[1]) else []
    if ast.dump(trees[0]) != ast.dump(trees[1]):
        raise _unproven(old, "differs in more than declarations")


def _only_declares(node: ast.stmt) -> bool:
    match node:
        case ast.AnnAssign(value=None):
            return True
        case ast.If(test, body, []) if is_type_checking(test):
            return all(map(_only_declares, body))
        case ast.FunctionDef() | ast.AsyncFunctionDef() if node.decorator_list:
            is_marked = ast.unparse(node.decorator_list[0]).endswith("overload")
            return is_marked and [*map(ast.unparse, node.body)] == ["..."]
    return False


def _unproven(old: Source, problem: str) -> InputError:
    message = f"the rewritten file {problem}, so it was not written; please report this bug"
    return InputError(old.path, "unproven-rewrite", message)


def _remove(body: list[ast.stmt], wanted: ast.stmt) -> None:
    """Take out one declaration. A guarded one may also end a block with the same test."""
    for node in body:
        if isinstance(node, ast.Assign | ast.If | ast.ClassDef) and ast.dump(node) == ast.dump(
            wanted
        ):
            body.remove(node)
            return
    for node in body:
        if isinstance(node, ast.If) and isinstance(wanted, ast.If):
            count = len(wanted.body)
            if ast.dump(ast.If(node.test, node.body[-count:], node.orelse)) == ast.dump(wanted):
                del node.body[-count:]
                return


class _Comparison:
    def __init__(self, old: Source, new: Source) -> None:
        self._old = old
        self._new = new
        self._added = 0

    def problem(self, old: ast.Module, new: ast.Module, annotations: int) -> str | None:
        if ast.get_docstring(old, clean=False) != ast.get_docstring(new, clean=False):
            return "has another docstring"
        if _misplaces_future(new) and not _misplaces_future(old):
            return "has code ahead of a __future__ import"
        if not self._same_but_for_imports(old.body, new.body):
            return "differs in more than annotations and imports"
        if self._added != annotations:
            return f"has {self._added} new annotations in place of {annotations}"
        return None

    def _same_but_for_imports(self, old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> bool:
        remaining = list(_flattened(old))[::-1]
        for item in _flattened(new):
            expected = remaining[-1] if remaining else None
            if isinstance(item, tuple):
                is_match = item == expected
            elif isinstance(item, ast.If) and is_type_checking(item.test):
                is_match = isinstance(expected, ast.If) and self._same_guard(expected, item)
                if not is_match and (
                    item.orelse or not all(isinstance(n, tuple) for n in _flattened(item.body))
                ):
                    return False
            elif not (is_match := self._same(expected, item)):
                return False
            if is_match:
                remaining.pop()
        return not remaining

    def _same_guard(self, old: ast.If, new: ast.If) -> bool:
        return (
            self._same(old.test, new.test)
            and self._same_but_for_imports(old.body, new.body)
            and self._same(old.orelse, new.orelse)
        )

    def _same(self, old: object, new: object) -> bool:
        if isinstance(old, ast.Assign) and isinstance(new, ast.AnnAssign):
            self._added += 1
            return self._same([*old.targets, old.value], [new.target, new.value])
        if _kind(old) is not _kind(new):
            return False
        if isinstance(old, list) and isinstance(new, list):
            return len(old) == len(new) and all(map(self._same, old, new))
        if not isinstance(old, ast.AST) or not isinstance(new, ast.AST):
            return old == new
        fields = set(old._fields)
        if isinstance(old, ast.stmt) and isinstance(new, ast.stmt):
            # Equal text parses to equal trees. Only decorators lie outside a statement's span.
            if self._old.segment(old) == self._new.segment(new):
                fields &= {"decorator_list"}
            elif isinstance(old, FunctionNode) and isinstance(new, FunctionNode):
                if _body_text(self._old, old) == _body_text(self._new, new):
                    fields.remove("body")
                if self._gains_only_free_type_parameters(old, new):
                    fields.remove("type_params")
                if not old.returns:
                    self._added += new.returns is not None
                    fields.remove("returns")
        elif isinstance(old, ast.arg) and isinstance(new, ast.arg) and not old.annotation:
            self._added += new.annotation is not None
            fields.remove("annotation")
        return all(
            self._same(getattr(old, name, None), getattr(new, name, None)) for name in fields
        )

    def _gains_only_free_type_parameters(self, old: FunctionNode, new: FunctionNode) -> bool:
        """One whose name the function uses would hide that name's value."""
        names = list(type_parameters(new)) if not type_parameters(old) else []
        text = self._old.segment(old)
        return bool(names) and not any(any(occurrences(text, each.encode())) for each in names)


def _kind(value: object) -> type:
    """A function whose body is parsed on demand is of a subclass."""
    return type(value).__mro__[1] if "__getattr__" in vars(type(value)) else type(value)


def _body_text(source: Source, node: FunctionNode) -> bytes:
    lines = source.data[find_header(source, node).colon : source.line_start(last_line(node) + 1)]
    return lines.rstrip()


def _flattened(block: Sequence[ast.stmt]) -> Iterator[ast.stmt | _Import]:
    """The statements, with each import as one tuple for every name that it binds."""
    for node in block:
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = (node.module, node.level) if isinstance(node, ast.ImportFrom) else ()
            yield from ((*origin, alias.name, alias.asname) for alias in node.names)
        else:
            yield node


def _misplaces_future(tree: ast.Module) -> bool:
    body = tree.body[1:] if tree.body and is_docstring(tree.body[0]) else tree.body
    flags = [is_future(node) for node in body]
    return flags != sorted(flags, reverse=True)
