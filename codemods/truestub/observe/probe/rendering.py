"""Write an annotation object as text, in which `$123` is the class with that handle."""

from __future__ import annotations

import re
import sys
import types
import typing
from typing import Any

from .objects import Handles, is_a, literal, module_of, namespace, stored, type_name

UNKNOWN = "?"
_TYPING_MODULES = ("typing", "typing_extensions", "types", "collections.abc", "annotationlib")


def render(annotation: Any, handles: Handles, depth: int = 0) -> str:
    def each(items: Any) -> list[str]:
        return [render(item, handles, depth + 1) for item in items]

    if depth > 8:  # An alias may refer to itself.
        return UNKNOWN
    if annotation is None or annotation is ...:
        return "None" if annotation is None else "..."
    if type(annotation) is str:
        return annotation
    if type(annotation) is list:
        return f"[{', '.join(each(annotation))}]"
    if is_a(annotation, type):
        return f"${handles.of(annotation)}"
    if module_of(type(annotation)) not in _TYPING_MODULES:
        return UNKNOWN
    form = type_name(annotation)
    if form == "ForwardRef":
        # From Python 3.14, its text may hold made-up names for the objects that do exist.
        known = stored(annotation, "__extra_names__") or {}
        text = annotation.__forward_arg__
        return re.sub(r"\w+", lambda w: each([known[w[0]]])[0] if w[0] in known else w[0], text)
    for inner, owner in _WRAPPED:
        if form == owner:
            return render(stored(annotation, inner), handles, depth + 1)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if form in ("Union", "UnionType") or origin is typing.Union:
        return " | ".join(each(arguments))
    if origin is None or origin is annotation:
        name = stored(annotation, "_name")
        return f"typing.{name}" if type(name) is str else UNKNOWN
    head = render(origin, handles, depth + 1)
    if head == "typing.Literal":
        return f"{head}[{', '.join(literal(item) or UNKNOWN for item in arguments)}]"
    return f"{head}[{', '.join(each(arguments))}]" if arguments else head


_WRAPPED = (
    ("__supertype__", "NewType"),
    ("__origin__", "_AnnotatedAlias"),
    ("__value__", "TypeAliasType"),
)


def declared(owner: Any, handles: Handles) -> dict[str, str]:
    """The annotations of a class's or a module's own variables."""
    found = namespace(owner).get("__annotations__")
    if sys.version_info >= (3, 14) and found is None and is_a(owner, type, types.ModuleType):
        import annotationlib

        try:  # They are computed when first read, and may use names that do not exist.
            found = annotationlib.get_annotations(owner, format=annotationlib.Format.FORWARDREF)
        except Exception:
            return {}
    items = found.items() if type(found) is dict else ()
    return {name: render(each, handles) for name, each in items if type(name) is str}
