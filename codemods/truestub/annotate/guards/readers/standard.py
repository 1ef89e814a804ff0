"""What Python and its standard library do with a tainted value."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.guards.readers import known
from truestub.annotate.guards.readers.taint import ANY_MEMBER, Effect, Form, Slot, Taint

Outcome = Iterator[Taint | Effect]  # What the expression gives, and what it does on the way.

_CONSTRUCTORS = ("__init__", "__new__", "__call__")
_WRAPPED = ("__func__", "__wrapped__", "func", "fget", "__call__", "__get__")


def of_attribute(name: str, taint: Taint) -> Outcome:
    """Other than a method that is taken from a class or an instance by its own name."""
    form = taint.form
    if taint.calls or (taint.member == ANY_MEMBER and taint.slot is not None):
        return
    if taint.has_members and taint.slot is None:
        if name in ("__class__", "__mro__", "__bases__"):
            yield Taint(Form.CLASS) if name == "__class__" else Taint(Form.CLASS).contained()
        elif name == "__dict__":
            yield Taint(Form.FUNCTION, ANY_MEMBER).contained()
        elif name in _CONSTRUCTORS:
            yield Taint(Form.FUNCTION, name)
    elif form is Form.FUNCTION and name in ("__annotations__", "__annotate__"):
        yield Taint(Form.HINTS, taint.member, calls=int(name == "__annotate__"))
    elif form is Form.FUNCTION and name == "__signature__":
        yield Taint(Form.SIGNATURE, taint.member)
    elif form is Form.FUNCTION and name in _WRAPPED:
        yield taint._replace(calls=int(name == "__get__"))
    elif form is Form.SIGNATURE and name == "return_annotation":
        yield Effect.RESULT
    elif form is Form.SIGNATURE and name == "annotation":
        yield Effect.PARAMETERS
    elif form is Form.SIGNATURE and name == "annotations":
        yield Taint(Form.HINTS, taint.member)
    elif form is Form.SIGNATURE and name == "parameters":
        yield taint


def of_item(key: ast.expr | None, taint: Taint) -> Outcome:
    """Of a subscript, or with None of any item."""
    constant = key.value if isinstance(key, ast.Constant) else None
    if isinstance(key, ast.Slice):
        yield taint if taint.slot is None else taint.contained()
    elif taint.form is Form.HINTS and taint.slot is None:
        yield Effect.RESULT if constant == "return" else Effect.PARAMETERS if key else Effect.BOTH
    elif taint.member == ANY_MEMBER and isinstance(constant, str) and taint.slot is not None:
        yield Taint(taint.form, constant)  # As in `vars(cls)["run"]`.
    elif taint.form is Form.INSTANCE and taint.slot is None:
        return
    elif constant is None or taint.slot in (None, -1, constant):
        yield taint.contained(None)


def of_call(name: str, call: ast.Call | None, slot: Slot, taint: Taint) -> Outcome:
    """`call` is None where the function is used as a decorator."""
    arguments, last = call.args if call else [], name.removesuffix("()").rpartition(".")[2]
    is_function = taint.form is Form.FUNCTION
    if last in known.CARRIERS:
        yield taint
    elif taint.calls or (taint.has_members and taint.slot is not None):
        return
    elif name in known.ONE_MEMBER and slot == 0 and len(arguments) > 1:
        yield from _of_getattr(arguments[1], taint)
    elif name in known.ALL_MEMBERS and taint.has_members:
        yield Taint(Form.FUNCTION, ANY_MEMBER).contained()
    elif name == "builtins.type" and taint.form is Form.INSTANCE:
        yield Taint(Form.CLASS)
    elif last in ("type", "__new__", "new_class") and is_function and taint.member == ANY_MEMBER:
        yield Taint(Form.CLASS)  # Made from its namespace.
    elif name in known.SIGNATURES and taint.form not in (Form.SIGNATURE, Form.HINTS):
        member = {Form.CLASS: "__init__", Form.INSTANCE: "__call__"}.get(taint.form, taint.member)
        yield Taint(Form.SIGNATURE, member)
        if is_function and _evaluates(call):
            yield Effect.EVALUATES
    elif name in known.HINTS and is_function:
        yield Taint(Form.HINTS, taint.member)
        if last == "get_type_hints" or _evaluates(call):
            yield Effect.EVALUATES
    elif name.startswith("functools.singledispatch") and is_function:
        # Given the class, `register` has no use for annotations.
        if slot == 0 and not name.endswith("register()"):
            yield Effect.BOTH
    elif taint.form is Form.HINTS and last not in ("isinstance", "update_wrapper"):
        yield Effect.BOTH


def _of_getattr(name: ast.expr, taint: Taint) -> Outcome:
    match name:
        case ast.Constant(str(text)):
            found = list(of_attribute(text, taint))
            is_named = taint.has_members and not found and not text.startswith("__")
            yield from [Taint(Form.FUNCTION, text)] if is_named else found
        case _ if taint.has_members:
            yield Taint(Form.FUNCTION, f"{_prefix(name)}{ANY_MEMBER}")


def _prefix(node: ast.expr) -> str:
    """The fixed start of a computed name."""
    match node:
        case ast.Constant(str(text)):
            return text.partition("%")[0].partition("{")[0]
        case (
            ast.JoinedStr([first, *_]) | ast.BinOp(first) | ast.Call(ast.Attribute(first, "format"))
        ):
            return _prefix(first)
    return ""


def _evaluates(call: ast.Call | None) -> bool:
    return call is not None and any(each.arg == "eval_str" for each in call.keywords)
