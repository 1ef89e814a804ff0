"""What `typing` has on each version, and which type expressions are certain to evaluate."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass

from truestub.index.syntax import is_constant, subscript_items
from truestub.project.settings import OLDEST_TARGET, Version

# `typing` refuses any other number of arguments, even where a stub may leave out defaults.
ARITY = {
    **dict.fromkeys(("AbstractSet", "AsyncContextManager", "AsyncIterable", "AsyncIterator"), 1),
    **dict.fromkeys(("Awaitable", "Collection", "Container", "ContextManager", "Counter"), 1),
    **dict.fromkeys(("Deque", "FrozenSet", "IO", "Iterable", "Iterator", "KeysView", "List"), 1),
    **dict.fromkeys(("Match", "MutableSequence", "MutableSet", "Pattern", "Reversible"), 1),
    **dict.fromkeys(("Sequence", "Set", "SupportsAbs", "SupportsRound", "Type", "ValuesView"), 1),
    **dict.fromkeys(("AsyncGenerator", "ChainMap", "DefaultDict", "Dict", "ItemsView"), 2),
    **dict.fromkeys(("Mapping", "MutableMapping", "OrderedDict"), 2),
    **dict.fromkeys(("Coroutine", "Generator"), 3),
}
_WHOLE_TYPES = {  # They need no arguments.
    *ARITY,
    *("Any", "AnyStr", "BinaryIO", "Callable", "Hashable", "LiteralString", "MappingView"),
    *("Never", "NoReturn", "Self", "Sized", "SupportsBytes", "SupportsComplex", "SupportsFloat"),
    *("SupportsIndex", "SupportsInt", "Text", "TextIO", "Tuple"),
}
# The version from which `typing` has them. Before it, they come from `typing_extensions`.
SINCE: dict[str, Version] = {
    **dict.fromkeys(_WHOLE_TYPES, OLDEST_TARGET),
    **dict.fromkeys(("ClassVar", "Final", "ForwardRef", "Generic", "Literal"), OLDEST_TARGET),
    **dict.fromkeys(("NamedTuple", "NewType", "Optional", "Protocol", "TypeVar"), OLDEST_TARGET),
    **dict.fromkeys(("TYPE_CHECKING", "TypedDict", "Union", "final", "overload"), OLDEST_TARGET),
    "runtime_checkable": OLDEST_TARGET,
    "Annotated": (3, 9),
    **dict.fromkeys(("Concatenate", "ParamSpec", "TypeAlias", "TypeGuard"), (3, 10)),
    **dict.fromkeys(("ParamSpecArgs", "ParamSpecKwargs"), (3, 10)),
    **dict.fromkeys(("LiteralString", "Never", "NotRequired", "Required", "Self"), (3, 11)),
    **dict.fromkeys(("TypeVarTuple", "Unpack"), (3, 11)),
    **dict.fromkeys(("TypeAliasType", "override"), (3, 12)),
    **dict.fromkeys(("ReadOnly", "TypeIs"), (3, 13)),
}
GENERIC_BUILTINS = ("dict", "frozenset", "list", "set", "tuple", "type")

# What is known of a name's value, if it is not `typing.<name>` or `builtins.<class>`.
UNKNOWN = ""
A_TYPE = "a type"
VOUCHED = "vouched for"  # It suits the place where it is written.


@dataclass(frozen=True)
class Evaluation:
    """Judges an expression whose names are all bound. What it does not know may fail."""

    values: Mapping[str, str]
    target: Version

    def is_safe(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) or self._is_type(node)

    def _is_type(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(name):
                home, _, short = self.values[name].rpartition(".")
                return short in _WHOLE_TYPES if home == "typing" else short != UNKNOWN
            case ast.BinOp(left, _, right):
                if self.target < (3, 10) or (is_constant(left, None) and is_constant(right, None)):
                    return False
                return self._is_operand(left) and self._is_operand(right)
            case ast.Subscript(ast.Name(name)):
                return self._takes(self.values[name], subscript_items(node))
        return is_constant(node, None)

    def _is_operand(self, node: ast.expr) -> bool:
        """Another library's class may have a metaclass, or a stand-in, that lacks `|`."""
        is_foreign = isinstance(node, ast.Name) and self.values[node.id] == A_TYPE
        return not is_foreign and self._is_type(node)

    def _takes(self, head: str, items: list[ast.expr]) -> bool:
        home, _, name = head.rpartition(".")
        if home == "builtins" and (name not in GENERIC_BUILTINS or self.target < (3, 9)):
            return False
        match name, items:
            case "Literal", [_, *_]:
                return all(map(_is_literal, items))
            case "Annotated", [first, _, *_]:
                return self._is_type(first) and all(map(_is_literal, items[1:]))
            case "Callable", [ast.List(taken), result]:
                return all(map(self._is_type, (*taken, result)))
            case ("Callable", [ast.Constant(value), item]) | (
                "Tuple" | "tuple",
                [item, ast.Constant(value)],
            ) if value is ...:
                return self._is_type(item)
            case ("Tuple" | "tuple", _) | ("Union", [_, *_]):
                pass
            case "Optional" | "TypeGuard" | "TypeIs", [_]:
                pass
            case _ if home != "builtins" and len(items) != ARITY.get(name):
                return head == VOUCHED
        return all(map(self._is_type, items))


def _is_literal(node: ast.expr) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant(int())):
            return True
    return False
