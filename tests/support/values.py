"""Whether a value fits an annotation.

Classes are compared by name, so an annotation need not be evaluated. An alias, a type variable,
a TypedDict or a Protocol is not looked into, and always passes.
"""

import ast
import builtins
import collections.abc
import io
import itertools

_PROMOTED = {"float": (int, float), "complex": (int, float, complex)}


def conforms(value, node, scope):
    match node:
        case ast.Constant(None):
            return value is None
        case ast.Constant(str(text)):
            return conforms(value, ast.parse(text, mode="eval").body, scope)
        case ast.BinOp(left, _, right):
            return conforms(value, left, scope) or conforms(value, right, scope)
        case ast.Subscript(head, index):
            args = index.elts if isinstance(index, ast.Tuple) else [index]
            return _conforms_generic(value, head, args, scope)
    name = last_name(node)
    if name == "NoReturn":
        return False
    if name in ("IO", "TextIO", "BinaryIO"):  # No real file derives from these.
        other = {"TextIO": io.BufferedIOBase, "BinaryIO": io.TextIOBase}.get(name, ())
        return (hasattr(value, "read") or hasattr(value, "write")) and not isinstance(value, other)
    if name in _PROMOTED:
        return isinstance(value, _PROMOTED[name])
    if any(cls.__name__ == name for cls in type(value).__mro__):
        return True
    lowered = (
        name.lower() if name in ("Dict", "FrozenSet", "List", "Set", "Tuple", "Type") else name
    )
    try:
        cls = eval(ast.unparse(node), scope) if lowered == name else getattr(builtins, lowered)
    except (NameError, AttributeError):  # Imported only for checkers, or local to a function.
        cls = getattr(collections.abc, name, None)
        if cls is None:
            return name not in _class_names()
    try:
        return isinstance(value, cls)
    except TypeError:
        return True


def _conforms_generic(value, head, args, scope):
    name = last_name(head).lower()
    if name in ("optional", "union"):
        is_none = name == "optional" and value is None
        return is_none or any(conforms(value, arg, scope) for arg in args)
    if name == "literal":
        return any(not isinstance(arg, ast.Constant) or arg.value == value for arg in args)
    if not conforms(value, head, scope):
        return False
    if name == "tuple" and not (len(args) == 2 and ast.unparse(args[1]) == "..."):
        pairs = zip(value, args, strict=False)
        return len(value) == len(args) and all(conforms(v, arg, scope) for v, arg in pairs)
    if type(value) in (list, set, frozenset, tuple, dict):
        if not all(conforms(item, args[0], scope) for item in itertools.islice(value, 20)):
            return False
    if type(value) is dict and len(args) == 2:
        return all(conforms(item, args[1], scope) for item in itertools.islice(value.values(), 20))
    return True


def last_name(node):
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "Any")


def _class_names():
    classes = [object]
    for cls in classes:
        classes += type.__subclasses__(cls)
    structural = (e for e in classes if vars(e).get("_is_protocol") or "__total__" in vars(e))
    return {cls.__name__ for cls in classes} - {cls.__name__ for cls in structural} - {"Any"}
