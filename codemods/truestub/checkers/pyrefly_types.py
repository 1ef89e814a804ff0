"""Read a type as pyrefly displays it. Any form that is not known here becomes `Unknown`."""

from __future__ import annotations

import ast
import re

from truestub.index.annotations import Annotations
from truestub.index.resolve import Symbol, Variable
from truestub.index.scopes import Class, Function, Scope, enclosing
from truestub.index.syntax import type_parameters
from truestub.model.types import (
    ANY,
    NONE,
    FixedTuple,
    Instance,
    Literal,
    SelfType,
    Signature,
    Type,
    TypeVariable,
    Unknown,
    first_unknown,
    union,
)

_TOKEN = re.compile(
    r"""b?'(?:[^'\\]|\\.)*'|b?"(?:[^"\\]|\\.)*"|->|\.\.\.|-?\w+(?:\.\w+)*|\*\*|\S"""
)
_UNKNOWN = Unknown("pyrefly does not know the type")


class _UnreadableError(Exception):
    pass


def parse_display(text: str, scope: Scope, annotations: Annotations) -> Type:
    """The type that `reveal_type` showed for an expression in `scope`."""
    if text == "Unknown":  # By far the commonest.
        return _UNKNOWN
    parser = _Parser(text, scope, annotations)
    try:
        type_ = parser.union()
    except _UnreadableError:
        return _UNKNOWN
    # What follows in brackets, as in `Point (_.x: int)`, tells of narrowed attributes.
    return type_ if parser.peek() in ("", "(") else _UNKNOWN


class _Parser:
    def __init__(self, text: str, scope: Scope, annotations: Annotations) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)[::-1]
        self._scope = scope
        self._annotations = annotations
        self._index = annotations.index

    def peek(self, ahead: int = 0) -> str:
        return self._tokens[-1 - ahead] if len(self._tokens) > ahead else ""

    def _next(self) -> str:
        if not self._tokens:
            raise _UnreadableError
        return self._tokens.pop()

    def _take(self, token: str) -> bool:
        return self.peek() == token and bool(self._tokens.pop())

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise _UnreadableError

    def union(self) -> Type:
        options = [self._atom()]
        while self._take("|"):
            options.append(self._atom())
        return union(options)

    def _atom(self) -> Type:
        name = self._next()
        if name == "(":
            return self._parenthesized()
        if not name[0].isidentifier():
            raise _UnreadableError
        if self._take("@"):
            return self._scoped(name, self._next())
        if not self._take("["):
            return self._applied(name, [])
        if name == "typing.Literal":
            return union(self._literals())
        if name == "tuple":
            return self._tuple()
        args = [self.union()]
        while self._take(","):
            args.append(self.union())
        self._expect("]")
        return self._applied(name, args)

    def _scoped(self, name: str, owner: str) -> Type:
        """`Self`, or a type parameter from the brackets of a class or function."""
        if name == "typing.Self":
            cls = self._symbol(owner)
            return SelfType(cls.ref) if isinstance(cls, Class) else _UNKNOWN
        for scope in enclosing(self._scope):
            if name in type_parameters(scope.node) and owner.endswith(f".{scope.name}"):
                return TypeVariable(Variable(scope, name).ref)
        return _UNKNOWN

    def _applied(self, name: str, args: list[Type]) -> Type:
        if name == "None":
            return NONE
        if name in ("typing.TypeGuard", "typing.TypeIs"):
            return self._annotations.instance("bool")
        if name == "typing.Generator" and len(args) == 1:
            name = "typing.Iterator"
        elif (name == "typing.Generator" and len(args) == 2) or (
            name == "typing.AsyncGenerator" and len(args) == 1
        ):
            args.append(NONE)
        elif name in ("typing.Coroutine", "types.CoroutineType") and len(args) == 3:
            args[:2] = ANY, ANY
        elif name.endswith("ContextManager") and name.startswith("contextlib.Abstract"):
            args = args[:1]
        head = self._annotations.of_symbol(self._symbol(name), self._scope)
        if isinstance(head, Unknown):
            return _UNKNOWN
        return self._annotations.applied(head, args) if args else head

    def _literals(self) -> list[Type]:
        found: list[Type] = []
        while True:
            token = self._next()
            try:
                found.append(self._annotations.constant(ast.literal_eval(token)))
            except (ValueError, SyntaxError):
                owner, _, member = token.rpartition(".")
                cls = self._symbol(owner) if owner else None
                found.append(
                    Literal(member, Instance(cls.ref)) if isinstance(cls, Class) else _UNKNOWN
                )
            if not self._take(","):
                self._expect("]")
                return found

    def _tuple(self) -> Type:
        if self.peek() == "(" and self.peek(1) == ")" and self.peek(2) == "]":
            del self._tokens[-3:]
            return FixedTuple(())
        items: list[Type] = []
        is_open = False
        while not items or self._take(","):
            if self._take("..."):
                is_open = True
            elif self._take("*"):
                is_open = True
                part = self._atom()
                items.append(part.args[0] if isinstance(part, Instance) and part.args else _UNKNOWN)
            else:
                items.append(self.union())
        self._expect("]")
        return (
            self._annotations.instance("tuple", union(items))
            if is_open
            else FixedTuple(tuple(items))
        )

    def _parenthesized(self) -> Type:
        """A callable, `(a: int, b: str = '') -> str`, or a type in brackets."""
        params: list[Type] = []
        spec: Type | None = None
        is_positional = True
        while not self._take(")"):
            if self._take("ParamSpec"):
                self._expect("(")
                spec = self._atom()
                self._expect(")")
            elif self._take("...") or self._take("*") or self._take("**"):
                is_positional = False
            elif self._take("="):
                is_positional = False
                self._skip_default()
            elif self.peek(1) == ":":
                del self._tokens[-2:]
            elif not self._take(",") and not self._take("/"):
                params.append(self.union())
        if not self._take("->"):
            if len(params) != 1:
                raise _UnreadableError
            return params[0]
        result = self.union()
        if spec is not None:
            return Signature(
                spec if isinstance(spec, TypeVariable) and not params else None, result
            )
        is_known = is_positional and not any(map(first_unknown, params))
        return Signature(tuple(params) if is_known else None, result)

    def _skip_default(self) -> None:
        depth = 0
        while depth or self.peek() not in (",", ")"):
            token = self._next()
            depth += (token in "([{") - (token in ")]}")

    def _symbol(self, name: str) -> Symbol | None:
        index, module = self._index, self._scope.module
        if "." not in name:  # A type variable, or else a builtin.
            symbol = index.lookup(self._scope, name)
            if isinstance(self._annotations.of_symbol(symbol, self._scope), TypeVariable):
                return symbol
            return index.attribute(index.module("builtins"), name)
        parts = name.split(".")
        for split in range(len(parts) - 1, 0, -1):
            prefix = ".".join(parts[:split])
            found: Symbol | None = module if prefix == module.name else index.module(prefix, module)
            for part in parts[split:]:
                found = (
                    index.own(found, part)
                    if isinstance(found, Function)
                    else index.attribute(found, part)
                )
            if found is not None:
                return found
        return index.attribute(index.module("typing_extensions"), name.removeprefix("typing."))
