"""Whether a function may change a dictionary that it is given, itself or through others."""

from __future__ import annotations

import ast

from truestub.index.layout import Origin
from truestub.index.resolve import Index
from truestub.index.scopes import Class, Function
from truestub.index.syntax import position

_READING = ("get", "items", "keys", "values", "copy", "__contains__", "__getitem__")
_WRITING = ("update", "pop", "popitem", "clear", "setdefault", "setitem", "delitem", "ior")
# Methods that format or record their arguments, whatever object they belong to.
_RECORDING = (
    *("debug", "info", "warning", "warn", "error", "exception", "critical", "log"),
    *("format", "format_map", "join", "append", "bind", "bind_partial"),
)
_MAX_HOPS = 3


class Escapes:
    def __init__(self, index: Index, function: Function, hops: int = 0) -> None:
        self._index, self._function, self._hops = index, function, hops
        self._parents = {
            child: node
            for line in function.node.body
            for node in ast.walk(line)
            for child in ast.iter_child_nodes(node)
        }
        self._followed: set[str] = set()

    def may_change(self, name: str, until: ast.expr | None = None, is_held: bool = False) -> bool:
        """Uses past `until` do not count. With `is_held`, the name holds a container of it."""
        if name in self._followed:
            return False
        self._followed.add(name)
        return any(
            self._is_risky(node, until, is_held)
            for node in self._parents
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
            if until is None or position(node) < position(until)
        )

    def _is_risky(self, node: ast.AST, until: ast.expr | None, is_held: bool) -> bool:
        match parent := self._parents[node]:
            case ast.Attribute(attr=member):
                return is_held or member not in _READING
            case ast.Subscript(value, ctx=context):
                return value is node and (is_held or not isinstance(context, ast.Load))
            case ast.Dict(keys, values) if any(
                not k and v is node for k, v in zip(keys, values, strict=True)
            ):
                return False
            case ast.Tuple() | ast.List() | ast.Dict():
                return self._is_risky(parent, until, True)
            case ast.IfExp(test) if test is node:
                return False
            case ast.IfExp() | ast.BoolOp():
                return self._is_risky(parent, until, is_held)
            case ast.Assign([ast.Name(alias)]) | ast.AnnAssign(ast.Name(alias)):
                bindings = self._function.names.bindings[alias]
                is_updated = any(isinstance(each.node, ast.AugAssign) for each in bindings)
                return is_updated or self.may_change(alias, until, is_held)
            case ast.keyword(arg=None) | ast.Starred() | ast.For() | ast.comprehension():
                return is_held
            case ast.keyword():
                return self._callee_changes(self._parents[parent], parent, is_held)
            case ast.Call():
                return self._callee_changes(parent, node, is_held)
            case ast.Compare() | ast.BinOp() | ast.UnaryOp() | ast.FormattedValue():
                return False
        return not isinstance(parent, ast.If | ast.While | ast.Assert)

    def _callee_changes(self, call: ast.AST, argument: ast.AST, is_held: bool) -> bool:
        if not isinstance(call, ast.Call):
            return True
        callee = self._index.resolve(self._function, call.func)
        method = call.func.attr if isinstance(call.func, ast.Attribute) else None
        if isinstance(callee, Function | Class) and callee.module.origin is Origin.STDLIB:
            return callee.name in _WRITING and argument in call.args[:1]
        if not isinstance(callee, Function) or callee.owner or callee.module.is_stub:
            return method not in _RECORDING
        name = _receiver(callee, call, argument)
        if name is None or self._hops >= _MAX_HOPS or callee.node.decorator_list:
            return True
        is_updated = any(isinstance(e.node, ast.AugAssign) for e in callee.names.bindings[name])
        inside = Escapes(self._index, callee, self._hops + 1)
        return is_updated or inside.may_change(name, None, is_held)


def _receiver(callee: Function, call: ast.Call, argument: ast.AST) -> str | None:
    """The named parameter that takes an argument."""
    args = callee.node.args
    if isinstance(argument, ast.keyword):
        named = [each.arg for each in (*args.args, *args.kwonlyargs)]
        return argument.arg if argument.arg in named else None
    for each, given in zip((*args.posonlyargs, *args.args), call.args, strict=False):
        if given is argument or isinstance(given, ast.Starred):
            return each.arg if given is argument else None
    return None
