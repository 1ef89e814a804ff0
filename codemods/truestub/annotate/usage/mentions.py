"""Where the project's code mentions a name, and with what arguments it calls it there."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from truestub.index.scopes import Module, Scope
from truestub.index.survey import Survey, words
from truestub.index.syntax import Comprehension, FunctionNode, dotted, first_line
from truestub.project.source import last_line

# These call their first argument later, with the rest.
_DEFERRING = ("partial", "partialmethod", "submit", "to_thread", "call_soon", "addCleanup")
_RAISES = re.compile(r"(?i)(?:assert|failUnless)?_?raises\w*|assertFailure")


Binder = ast.Lambda | Comprehension


class Mention(NamedTuple):
    scope: Scope
    node: ast.expr
    call: ast.Call | None  # None if it is used as a value.
    around: tuple[Binder, ...]  # Outermost first.
    is_deferred: bool = False  # As by `partial`: more arguments may follow.


@dataclass
class Found:
    """All that one file does with one name."""

    mentions: list[Mention] = field(default_factory=list)
    instances: set[str] = field(default_factory=set)  # The variables in `variable = Name()`.
    is_quoted: bool = False  # As in `getattr`, or in `__all__`.


class Mentions:
    def __init__(self, survey: Survey) -> None:
        self._files: defaultdict[bytes, set[Path]] = defaultdict(set)
        for path, text in survey.texts.items():
            for word in words(text):
                self._files[word].add(path)
        self._read: defaultdict[Module, dict[str, Found]] = defaultdict(dict)

    def files(self, word: str) -> Set[Path]:
        return self._files.get(word.encode(), frozenset())

    def within(self, module: Module, word: str) -> Found:
        """Also under another name that the file imports it as, or assigns it to."""
        known = self._read[module]
        if word not in known:
            found = known[word] = Found()
            source, ends = module.source, [*module.source.occurrences(word)]
            quoted = tuple(f"{quote}{word}{quote}".encode() for quote in "'\"")
            found.is_quoted = any(source.data.endswith(quoted, 0, end + 1) for end in ends)
            lines = sorted({source.line_at(end - 1) for end in ends})
            scopes = dict.fromkeys(map(module.scope_at, lines))
            # A default stands in a function's header, but runs in the scope around it.
            scopes |= {each.parent: None for each in scopes if each.parent}
            for alias in sorted({a for each in scopes for a in _read(each, word, lines, found)}):
                found.mentions += self.within(module, alias).mentions if alias != word else ()
        return known[word]


def _read(scope: Scope, word: str, lines: list[int], found: Found) -> Iterator[str]:
    """Add a scope's mentions of a word, and give the other names that it binds that to."""
    called: set[ast.expr] = set()
    for node, around in _nodes(scope.node.body, lines):
        if isinstance(node, ast.Name | ast.Attribute):
            if _last_name(node) == word and node not in called:
                found.mentions.append(Mention(scope, node, None, around))
        elif isinstance(node, ast.Call):
            called.add(node.func)
            head = node.func.func if isinstance(node.func, ast.Call) else node.func  # `type(x)(y)`
            if _last_name(head) == word:
                found.mentions.append(Mention(scope, node.func, node, around))
            if (later := _deferred(node)) and _last_name(later.func) == word:
                found.mentions.append(Mention(scope, later.func, later, around, True))
        elif isinstance(node, ast.alias) and node.name == word and node.asname:
            yield node.asname
            if node.asname != word:  # A use as a value: another file may import the new name.
                name = ast.copy_location(ast.Name(node.asname, ast.Load()), node)
                found.mentions.append(Mention(scope, name, None, around))
        elif isinstance(node, ast.Assign):
            if isinstance(node.value, ast.Call) and _last_name(node.value.func) == word:
                found.instances.update(filter(None, map(_last_name, node.targets)))
            elif _last_name(node.value) == word:
                yield from (each.id for each in node.targets if isinstance(each, ast.Name))


def _deferred(call: ast.Call) -> ast.Call | None:
    """The call that `partial(f, 1)`, `map(f, xs)` or `Thread(target=f, args=(1,))` leads to."""
    given = {each.arg: each.value for each in call.keywords}
    if "target" in given:
        keywords = [ast.keyword(None, given["kwargs"])] if "kwargs" in given else []
        return ast.Call(given["target"], getattr(given.get("args"), "elts", []), keywords)
    if call.args and _last_name(call.func) in _DEFERRING:
        return ast.Call(call.args[0], call.args[1:], call.keywords)
    if call.args and dotted(call.func) == "map":
        firsts = (ast.Subscript(each, ast.Constant(0), ast.Load()) for each in call.args[1:])
        placed = (ast.fix_missing_locations(ast.copy_location(each, call)) for each in firsts)
        return ast.Call(call.args[0], [*placed], [])
    return None


def _expects_error(node: ast.AST) -> bool:
    """What a test passes there is just what the function refuses."""
    if isinstance(node, ast.With | ast.AsyncWith):
        return any(_expects_error(each.context_expr) for each in node.items)
    return isinstance(node, ast.Call) and bool(_RAISES.fullmatch(_last_name(node.func)))


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _near(block: list[ast.stmt], lines: list[int]) -> list[ast.stmt]:
    """For each line, the first statement that ends on or after it, and any beside that."""
    if len(block) <= len(lines):
        return block
    found: dict[ast.stmt, None] = {}
    for line in lines:
        start = bisect_left(block, line, key=last_line)
        end = bisect_right(block, line, key=lambda node: node.lineno)
        found |= dict.fromkeys(block[start : max(start + 1, end)])
    return list(found)


def _nodes(roots: list[ast.stmt], lines: list[int]) -> Iterator[tuple[ast.AST, tuple[Binder, ...]]]:
    """The nodes of one scope that touch these lines, each with the binders around it."""
    stack: list[tuple[ast.AST, tuple[Binder, ...]]] = [(each, ()) for each in _near(roots, lines)]
    while stack:
        node, around = stack.pop()
        if isinstance(node, ast.stmt | ast.expr):
            first = first_line(node)
            if bisect_left(lines, first) == bisect_right(lines, node.end_lineno or first):
                continue
        yield node, around
        children: Iterable[ast.AST | None]
        if isinstance(node, ast.Name | ast.Constant):
            continue
        if isinstance(node, ast.Attribute):
            children = [node.value]
        elif isinstance(node, ast.ClassDef):
            computed = (each for each in node.bases if isinstance(each, ast.Call))
            children = [*node.decorator_list, *computed, *node.keywords]
        elif _expects_error(node):
            continue
        elif isinstance(node, FunctionNode):
            children = [*node.decorator_list, *node.args.defaults, *node.args.kw_defaults]
        else:
            children = ast.iter_child_nodes(node)
            around = (*around, node) if isinstance(node, Binder) else around
        stack += [(each, around) for each in children if each]
