"""The edits that may be behind a checker's error, likeliest first."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from truestub.annotate.rewrite.files import Edit
from truestub.annotate.verify.checkers import Complaint
from truestub.editing.header import find_header
from truestub.index.scopes import Class, Function, Module, Scope, enclosing
from truestub.index.syntax import blocks, statements
from truestub.source import last_line

# These come from a function being checked, or checked against its own signature.
_OF_ITS_OWN = re.compile(r"return|Return|no-untyped|var-annotated|empty-body|exit-return")
_OF_ARGUMENTS = ("arg-type", "reportArgumentType")
_WORD = re.compile(r"\w+")


class Blame:
    def __init__(self, edits: Sequence[Edit], modules: Mapping[Path, Module]) -> None:
        self._edits, self._modules = edits, modules
        self._by_name: defaultdict[str, list[Edit]] = defaultdict(list)
        self._by_function: defaultdict[Scope, list[Edit]] = defaultdict(list)
        for edit in edits:
            function = edit.function
            self._by_function[function].append(edit)
            self._by_name[function.name].append(edit)
            if function.owner and function.name in ("__init__", "__new__"):
                self._by_name[function.owner.name].append(edit)

    def suspects(self, error: Complaint, reads_bare_functions: bool) -> Iterator[list[Edit]]:
        """Wider and wider circles. The last has every edit."""
        if module := self._modules.get(error.path):
            scope = module.scope_at(error.line)
            own = [edit for each in enclosing(scope) for edit in self._by_function[each]]
            if _is_in_header(scope, error.line):
                assert isinstance(scope, Function)
                yield self._by_function[scope]
                yield self._named([scope.name], module)
            else:
                near = _flowing_into(scope, error.line)
                if not reads_bare_functions and isinstance(scope, Function) and _was_bare(scope):
                    yield own
                if _OF_ITS_OWN.search(error.code):
                    is_result = "eturn" in error.code
                    yield [each for each in own if not is_result or each.parameter is None]
                direct = [each for each in own if each.parameter in near]
                yield from self._ranked([*direct, *self._named(near, module)], error)
                yield own
            top = [module, *enclosing(scope)][-2]
            wider = (
                module.source.data if isinstance(top, Module) else module.source.segment(top.node)
            )
            inside = [e for e in self._edits if top in enclosing(e.function)]
            yield from self._ranked(
                [*inside, *self._named(_WORD.findall(wider.decode()), module)], error
            )
            yield [each for each in self._edits if each.function.module is module]
        else:
            text = error.path.read_text(errors="replace") if error.path.is_file() else ""
            line = "".join(text.splitlines()[error.line - 1 : error.line])
            for each in (f"{line} {error.message}", text):
                yield from self._ranked(self._named(_WORD.findall(each), None), error)
        yield from self._ranked(self._edits, error)

    def _named(self, names: Iterable[str], module: Module | None) -> list[Edit]:
        """A special method is run without being named, so those of the named classes count too."""
        wanted = set(names)
        found = [edit for name in wanted for edit in self._by_name.get(name, ())]
        if module is None:
            return found
        near = [each for each in found if _is_known_to(each.function, module)]
        known = {each.function.name for each in near}
        return [*near, *(each for each in found if each.function.name not in known)]

    def _ranked(self, edits: Sequence[Edit], error: Complaint) -> Iterator[list[Edit]]:
        """First those whose type or name the message has."""
        said = set(_WORD.findall(error.message)) | (
            {"None"} if "does not return" in error.message else set()
        )
        telling = [each for each in edits if _types_in(each) & said]
        named = [each for each in telling if each.function.name in said or each.parameter in said]
        yield [each for each in named if each.parameter] if error.code in _OF_ARGUMENTS else named
        yield telling
        yield list(edits)


def _types_in(edit: Edit) -> set[str]:
    names = set(_WORD.findall(edit.spelling.text))
    owner = edit.function.owner
    return names | ({owner.name} if owner and "Self" in names else set())


def _is_known_to(function: Function, module: Module) -> bool:
    is_elsewhere = function.owner is not None and function.module is not module
    return not is_elsewhere or (
        function.owner is not None and function.owner.name.encode() in module.source.data
    )


def _was_bare(function: Function) -> bool:
    annotations = (
        each.annotation for each in ast.walk(function.node.args) if isinstance(each, ast.arg)
    )
    return not function.node.returns and not any(annotations)


def _is_in_header(scope: Scope, line: int) -> bool:
    source = scope.module.source
    if not isinstance(scope, Function) or scope.node.body[0].lineno <= line:
        return False
    return line <= source.line_at(find_header(source, scope.node).colon)


def _flowing_into(scope: Scope, line: int) -> set[str]:
    """The names in the statement on a line, and in the assignments that those names come from."""
    covering = [
        each for each in statements(scope.node.body) if each.lineno <= line <= last_line(each)
    ]
    names = _names_in(covering[-1]) if covering else set()
    owner = next((each for each in enclosing(scope) if isinstance(each, Class)), None)
    methods = [each for each in owner.children if isinstance(each, Function)] if owner else []
    sources: defaultdict[str, list[ast.AST]] = defaultdict(list)
    for each in enclosing(scope):
        for name, bindings in each.names.bindings.items():
            sources[name] += (
                b.node for b in bindings if isinstance(b.node, ast.stmt) and not b.defines
            )
    for target, binding in (pair for each in methods for pair in each.names.attributes):
        sources[target.attr].append(binding.node)
    for _ in range(3):
        names |= {
            new for name in names for node in sources.get(name, ()) for new in _names_in(node)
        }
    return names


def _names_in(statement: ast.AST) -> set[str]:
    """Without those in the blocks below it."""
    inner = (
        {id(each) for block in blocks(statement) for each in block}
        if isinstance(statement, ast.stmt)
        else set()
    )
    parts = (each for each in ast.iter_child_nodes(statement) if id(each) not in inner)
    nodes = (
        node for each in parts if not isinstance(each, ast.ExceptHandler) for node in ast.walk(each)
    )
    return {
        name for node in nodes if (name := getattr(node, "id", None) or getattr(node, "attr", None))
    }
