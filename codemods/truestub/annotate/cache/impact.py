"""Find the functions and variables that an edit may concern, by following its names.

The graph of the last run shows who read a body. It cannot show what pyrefly read, or what a name
would have meant had it been defined, so those are followed through the text.
"""

from __future__ import annotations

import ast
import bisect
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.cache.changes import FarReachingError, Part
from truestub.annotate.cache.graph import BODY, VARIABLE, Node, body_of
from truestub.annotate.cache.history import History
from truestub.annotate.guards.readers.footprints import defined, mentions_in
from truestub.annotate.guards.torchscript import may_start_compilation
from truestub.annotate.infer.flow import exits
from truestub.annotate.pyrefly.doubts import sources
from truestub.annotate.pyrefly.staleness import input_words
from truestub.emit.header import find_header
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Class, Function, Module, Scope, enclosing
from truestub.index.survey import words
from truestub.index.syntax import blocks, first_line, is_docstring
from truestub.project.source import last_line, occurrences

_MOST_FILES = 60  # To parse more would take about as long as to start from scratch.
_JUMPS = {b"return", b"raise", b"break", b"continue", b"try", b"else", b"while", b"with"}
_COMPILER = re.compile(rb"def forward|script\w*\(|\bjit\b|@[\w.]*(?:script|export)")


class _Word(NamedTuple):
    """A name that has a new meaning or type."""

    name: str
    home: Module
    is_member: bool  # Of a class, and so to be found after any dot.
    is_rebound: bool  # It stands for another object, which the guards may care about.


class Impact:
    def __init__(self, hierarchy: Hierarchy, history: History) -> None:
        self._hierarchy, self._index, self._history = hierarchy, hierarchy.index, history
        self._pending: list[_Word] = []
        self._seen: set[_Word] = set()
        self._parsed: set[Path] = set()
        self._variables: dict[str, list[Node]] = {}
        for node in (each for each in history.graph.readers if each.kind == VARIABLE):
            self._variables.setdefault(node.name, []).append(node)
        self.seeds: set[Node] = set()
        self.names: set[str] = set()  # At the top level. A type that has one may be spelled anew.
        self.unguarded: set[Module] = set()  # The guards must look at these again.
        self.marks: set[str] = set()  # And at the files that have one of these in their footprint.

    def edited(self, module: Module, gone: Sequence[Part], come: Sequence[Part]) -> None:
        self.unguarded.add(module)
        versions: dict[tuple[object, str], tuple[list[Part], list[Part]]] = {}
        for is_new, part in (*((False, p) for p in gone), *((True, p) for p in come)):
            self.marks |= mentions_in(part.text)
            if isinstance(function := part.defines, Function):
                home = function.qualname.removesuffix(function.name)
                self.marks.update(map(defined, (function.name, function.qualname, f"{home}*")))
            if isinstance(part.defines, Function):
                versions.setdefault((part.scope.ref, part.defines.name), ([], []))[is_new].append(
                    part
                )
            elif not is_docstring(part.node):
                self._statement(module, part.scope, part.node, is_rebound=True)
                self._filled(module, part.text)
        for before, after in versions.values():
            self._function(module, before, after)

    def retyped(self, function: Function) -> None:
        """It has been given another annotation than before, or at another step."""
        if function.outermost is function:
            self._declared(function.module, function, is_rebound=False)

    def follow(self) -> None:
        while self._pending:
            word = self._pending.pop()
            self.seeds.update(self._variables.get(word.name, ()))
            for module in self._files_with(word):
                for end in module.source.occurrences(word.name):
                    self._mention(module, end, word)

    def _function(self, module: Module, before: list[Part], after: list[Part]) -> None:
        lines = [{*b"\n".join(each.text for each in side).splitlines()} for side in (before, after)]
        touched = words(b" ".join(lines[0] ^ lines[1])) - {b"self", b"cls"}
        functions = [
            each.defines for each in (*before, *after) if isinstance(each.defines, Function)
        ]
        is_rebound = len(before) != len(after)
        for function, part in zip(functions, (*before, *after), strict=True):
            self._check_guards(function, part.text)
            self.seeds.add(body_of(function))
            self._filled(module, part.text)
            is_all = is_rebound or not touched or not touched.isdisjoint(_JUMPS)
            self._stores(module, function, None if is_all else touched, is_rebound=False)
        if len(functions) != 2 or is_rebound or _outside(functions[0]) != _outside(functions[1]):
            self._declared(module, functions[-1], is_rebound)

    def _declared(self, module: Module, scope: Class | Function, is_rebound: bool) -> None:
        """Its users may see it differently."""
        owner = scope.parent
        if isinstance(scope, Class):
            self.seeds.update(
                body_of(each) for each in scope.descendants() if isinstance(each, Function)
            )
        if isinstance(owner, Class) and scope.name.startswith("__") and scope.name.endswith("__"):
            # A special method is called without being named, wherever its class may turn up.
            self._declared(module, owner, is_rebound)
            bases = self._hierarchy.mro(self._index.cls(owner.ref))
            self.seeds.update(Node(BODY, b.ref.file, f"{b.qualname}.{scope.name}") for b in bases)
        else:
            self._add(_Word(scope.name, module, isinstance(owner, Class), is_rebound))

    def _statement(
        self, module: Module, scope: Scope, node: ast.stmt, is_rebound: bool, name: str = ""
    ) -> None:
        """Outside any function. With `name`, only that has changed of what it imports."""
        if is_rebound:
            self._check_guards(scope, scope.module.source.segment(node))
        for bound, is_member in _bound_by(node, name):
            self._add(_Word(bound, module, is_member or isinstance(scope, Class), is_rebound))
            is_computed = isinstance(getattr(node, "value", None), ast.Subscript | ast.BinOp)
            if scope is scope.module and (is_computed or self._may_be_alias(node, bound)):
                self.seeds.update(map(body_of, module.functions))  # Any of them may use an alias.
        if is_rebound and not name and module.names.stars:
            raise FarReachingError  # A module that it imports from may not add that name.

    def _may_be_alias(self, node: ast.stmt, name: str) -> bool:
        if isinstance(node, ast.ImportFrom):
            is_own = (
                bool(node.level)
                or (node.module or "").partition(".")[0] in self._index.layout.first_party
            )
            return (
                is_own
                and name.lstrip("_")[:1].isupper()
                and name.encode() not in self._index.survey.class_names
            )
        return isinstance(node, ast.AnnAssign) and "TypeAlias" in ast.dump(node.annotation)

    def _stores(
        self, module: Module, function: Function, touched: set[bytes] | None, is_rebound: bool
    ) -> None:
        """The attributes and globals that it sets from any of these words, or with None all."""
        for scope in (
            each for each in (function, *function.descendants()) if isinstance(each, Function)
        ):
            writes = [(target.attr, write, True) for target, write in scope.names.attributes]
            writes += (
                (n, w, False) for n in scope.names.globals for w in scope.names.bindings.get(n, ())
            )
            for name, write, is_member in writes:
                values = (*sources(write), *filter(None, (write.value, write.annotation)))
                inputs = {name.encode()}.union(*(input_words(scope, each) for each in values))
                if touched is None or not touched.isdisjoint(inputs):
                    self._add(_Word(name, module, is_member, is_rebound))

    def _filled(self, module: Module, text: bytes) -> None:
        """Code may put things into any container that it names, in a file that sets that."""
        source = module.source.data
        for word in words(text):
            for node in self._variables.get(word.decode(errors="replace"), ()):
                if node.file == module.ref.file or re.search(rb"\.%s\b[^\n(]*=" % word, source):
                    self.seeds.add(node)

    def _add(self, word: _Word) -> None:
        if word not in self._seen:
            self._seen.add(word)
            self._pending.append(word)
            self.names.add(word.name)
            self.marks.update([defined(word.name)] if word.is_rebound else ())

    def _files_with(self, word: _Word) -> Iterator[Module]:
        texts, name = self._index.survey.texts, word.name.encode()
        paths = [p for p in self._index.survey.files_with(name) if p != word.home.path]
        paths = [path for path in paths if _may_name(texts[path], path, word)]
        self._parsed.update(paths)
        if len(self._parsed) > _MOST_FILES:
            raise FarReachingError
        if word.is_rebound and any(
            p not in self._index.targets and may_start_compilation(texts[p]) for p in paths
        ):
            raise FarReachingError
        yield word.home
        for module in (
            each for each in map(self._index.load_file, paths) if isinstance(each, Module)
        ):
            if module.names.stars and not word.is_member:  # It may have the name as its own.
                self._add(word._replace(home=module))
            yield module
        for path, stars in self._index.survey.star_imports.items() if not word.is_member else ():
            if _stem(word.home) in stars or path.parent == word.home.path.parent:
                if isinstance(other := self._index.load_file(path), Module):
                    found = (self._index.imported_module(e, other) for e in other.names.stars)
                    if word.home in found:
                        self._add(word._replace(home=other))

    def _mention(self, module: Module, end: int, word: _Word) -> None:
        source = module.source
        line = source.line_at(end - 1)
        scope, node = module.scope_at(line), None
        if not scope.outermost:
            node = _statement_at(scope.node.body, line)
            scope = next((each for each in scope.children if each.node is node), scope)
        start = end - len(word.name.encode())
        is_qualified = source.data.endswith((b".", b"def "), 0, start)
        if word.is_member and not is_qualified and not isinstance(scope, Class):
            return
        if word.is_rebound:
            self.unguarded.add(module)
        if function := scope.outermost:
            if word.is_rebound:
                self._check_guards(function, function.text)
            self.seeds.add(body_of(function))
            self._stores(module, function, {word.name.encode()}, is_rebound=False)
            if end <= find_header(source, function.node).colon and function.name != word.name:
                self._declared(module, function, is_rebound=False)
        elif isinstance(scope, Class) and (node is None or node is scope.node):
            if line < first_line(scope.node.body[0]):
                self._declared(module, scope, word.is_rebound)
        elif node and not is_docstring(node):
            self._statement(module, scope, node, word.is_rebound, word.name)

    def _check_guards(self, scope: Scope, text: bytes) -> None:
        top = [each for each in enclosing(scope) if not isinstance(each, Module)][-1:]
        if any((each.ref.file, each.name) in self._history.guarding for each in top):
            raise FarReachingError
        if _COMPILER.search(text):
            raise FarReachingError


def _outside(function: Function) -> object:
    """What others read of a function without asking for the type of its body."""
    source, node = function.module.source, function.node
    body = [each for each in node.body if not is_docstring(each)]
    is_special = function.name.endswith("__") and function.name != "__init__"
    is_unusual = not body or isinstance(body[-1], ast.Raise | ast.Assert | ast.Pass)
    is_unusual = is_unusual or source.segment(body[-1]).endswith((b"...", b"NotImplemented"))
    header = source.data[source.line_start(first_line(node)) : find_header(source, node).colon]
    is_read_whole = is_special or is_unusual or function.yields
    return header, [*map(ast.dump, body)] if is_read_whole else bool(exits(body, None).returns)


def _stem(module: Module) -> bytes:
    return module.name.rpartition(".")[2].encode(errors="replace")


def _may_name(text: bytes, path: Path, word: _Word) -> bool:
    name, home = word.name.encode(), word.home
    if word.is_member:
        return any(any(occurrences(text, name, before)) for before in (b".", b"def "))
    if _stem(home) not in text and not (home.is_package and path.is_relative_to(home.path.parent)):
        return False
    imported = rb"(?:%s|\.) +import *(?:\([^)]*|(?:[^\n]|\\\n)*)\b%s\b" % (
        re.escape(_stem(home)),
        name,
    )
    return any(occurrences(text, name, b".")) or bool(re.search(imported, text))


def _statement_at(block: Sequence[ast.stmt], line: int) -> ast.stmt | None:
    """The innermost in one scope."""
    position = bisect.bisect_left(block, line, key=last_line)
    if position == len(block) or first_line(block[position]) > line:
        return None
    inner = (_statement_at(each, line) for each in blocks(block[position]))
    return next(filter(None, inner), block[position])


def _bound_by(node: ast.stmt, only: str) -> Iterable[tuple[str, bool]]:
    """The names that it sets, each with whether that is an attribute."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        aliases = (each for each in node.names if only in ("", each.name, each.asname))
        return [(each.asname or each.name.partition(".")[0], False) for each in aliases]
    found = []
    for each in ast.walk(node):
        match each:
            case ast.Name(name, ast.Store()) | ast.Subscript(ast.Name(name), _, ast.Store()):
                found.append((name, False))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):  # As in `items.append(...)`.
                found.append((name, False))
            case ast.Attribute(_, name, ast.Store()):
                found.append((name, True))
    return found
