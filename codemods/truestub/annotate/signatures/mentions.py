"""Where the project's code mentions a name, and with what arguments it calls it there."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path
from typing import NamedTuple

from truestub.index.scopes import Module, Scope
from truestub.index.survey import Survey, words
from truestub.index.syntax import Comprehension, FunctionNode

# These call their first argument later, with the rest.
_DEFERRING = ("partial", "partialmethod", "submit", "to_thread", "call_soon", "addCleanup")


class Mention(NamedTuple):
    scope: Scope
    node: ast.expr
    call: ast.Call | None  # None if it is used as a value.
    hidden: frozenset[str]  # The names that lambdas and comprehensions bind around it.
    is_deferred: bool = False  # As by `partial`: more arguments may follow.


class Mentions:
    """Annotations add no call, so one of these serves a whole run."""

    def __init__(self, survey: Survey) -> None:
        self._files: defaultdict[bytes, set[Path]] = defaultdict(set)
        for path, text in survey.texts.items():
            for word in words(text):
                self._files[word].add(path)
        self._read: dict[Path, _File] = {}

    def files(self, word: str) -> Set[Path]:
        return self._files.get(word.encode(), frozenset())

    def within(self, module: Module, word: str) -> list[Mention]:
        """Also under another name that the file imports it as, or assigns it to."""
        if module.path not in self._read or self._read[module.path].module is not module:
            self._read[module.path] = _File(module)
        return self._read[module.path].mentions(word)


class _File:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._found: dict[str, list[Mention]] = {}
        self._scopes: dict[Scope, tuple[dict[str, list[Mention]], dict[str, set[str]]]] = {}

    def mentions(self, word: str) -> list[Mention]:
        if word not in self._found:
            found = self._found[word] = []
            for scope in self.module.scopes_mentioning(word):
                for each in {scope, scope.parent or scope}:  # A header belongs to the scope around.
                    if each not in self._scopes:
                        self._scopes[each] = _read(each)
            for mentions, aliases in list(self._scopes.values()):
                found += mentions.get(word, ())
                for alias in sorted(aliases.get(word, ())):
                    found += self.mentions(alias)
        return self._found[word]


def _read(scope: Scope) -> tuple[dict[str, list[Mention]], dict[str, set[str]]]:
    """A scope's mentions and its aliases, both by the name that is mentioned."""
    found, aliases = defaultdict(list), defaultdict(set)
    called: set[ast.expr] = set()
    for node, hidden in _nodes(scope.node.body):
        if isinstance(node, ast.Call):
            called.add(node.func)
            head = node.func.func if isinstance(node.func, ast.Call) else node.func  # `type(x)(y)`
            if name := _last_name(head):
                found[name].append(Mention(scope, node.func, node, hidden))
            if (later := _deferred(node)) and (name := _last_name(later.func)):
                found[name].append(Mention(scope, later.func, later, hidden, True))
        elif isinstance(node, ast.Name | ast.Attribute) and node not in called:
            found[_last_name(node) or ""].append(Mention(scope, node, None, hidden))
        elif isinstance(node, ast.alias) and node.asname not in (None, node.name):
            aliases[node.name].add(node.asname or "")
            # Another file may import the new name in turn.
            name_node = ast.copy_location(ast.Name(node.asname or "", ast.Load()), node)
            found[node.name].append(Mention(scope, name_node, None, hidden))
        elif isinstance(node, ast.Assign) and (name := _last_name(node.value)):
            aliases[name] |= {each.id for each in node.targets if isinstance(each, ast.Name)}
    return found, aliases


def _deferred(call: ast.Call) -> ast.Call | None:
    """The call that `partial(f, 1)` or `Thread(target=f, args=(1,))` leads to."""
    given = {each.arg: each.value for each in call.keywords}
    if "target" in given:
        args, named = given.get("args"), given.get("kwargs")
        pairs = zip(named.keys, named.values, strict=True) if isinstance(named, ast.Dict) else ()
        keywords = [ast.keyword(str(k.value), v) for k, v in pairs if isinstance(k, ast.Constant)]
        return ast.Call(given["target"], getattr(args, "elts", []), keywords)
    if call.args and _last_name(call.func) in _DEFERRING:
        return ast.Call(call.args[0], call.args[1:], call.keywords)
    return None


def _last_name(node: ast.expr) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)


def _nodes(roots: list[ast.stmt]) -> Iterator[tuple[ast.AST, frozenset[str]]]:
    """The nodes of one scope, each with the names that lambdas and comprehensions bind there."""
    stack: list[tuple[ast.AST, frozenset[str]]] = [(each, frozenset()) for each in roots]
    while stack:
        node, hidden = stack.pop()
        yield node, hidden
        children: list[ast.AST]
        if isinstance(node, ast.ClassDef):
            children = [*node.decorator_list, *node.keywords]
        elif isinstance(node, FunctionNode):
            children = [*node.decorator_list, *node.args.defaults]
            children += filter(None, node.args.kw_defaults)
        else:
            children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Lambda):
            hidden |= {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        elif isinstance(node, Comprehension):
            targets = (name for each in node.generators for name in ast.walk(each.target))
            hidden |= {each.id for each in targets if isinstance(each, ast.Name)}
        stack += ((each, hidden) for each in children)
