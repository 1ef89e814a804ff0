"""What speaks for a parameter's type: conventions, overrides, annotated callees and defaults."""

from __future__ import annotations

import ast
import re
from functools import cached_property

from truestub.annotate.drafts import Draft
from truestub.annotate.infer.expressions import SCALARS, Evaluator
from truestub.annotate.infer.solver import Verdict
from truestub.annotate.signatures.parameters.callers import bind, target_of
from truestub.annotate.signatures.parameters.uses import Uses
from truestub.index.layout import Origin
from truestub.index.scopes import Function, Kind
from truestub.index.syntax import parameters
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    ClassOf,
    Instance,
    Literal,
    Named,
    Recursive,
    SelfType,
    Type,
    TypeVariable,
    Unknown,
    alternatives,
    first_unknown,
    is_instance_of,
    map_parts,
    union,
    walk,
    without,
)

_NAMING = ("__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__format__")
_ALIAS = re.compile(rb"= *(?:\w+\.)?Literal\[([^]]*)\]")
_WORDS = {"boolean": "bool", "integer": "int", "string": "str"}


def is_definite(type_: Type) -> bool:
    """Whether it names the values exactly enough to be written, or to be held against a type."""
    is_open = any(
        isinstance(p, Unknown | Recursive | TypeVariable) or p is NEVER for p in walk(type_)
    )
    return not is_open and ANY not in alternatives(type_)


class Evidence:
    def __init__(self, draft: Draft, evaluator: Evaluator) -> None:
        self._draft, self._evaluator = draft, evaluator
        self._hierarchy, self._annotations = draft.hierarchy, draft.hierarchy.annotations

    def general(self, type_: Type) -> Type:
        """A value's type as another function can take it: `Self` means something else there."""
        if isinstance(type_, SelfType):
            is_generic = self._hierarchy.header(self._hierarchy.index.cls(type_.cls)).params
            return Unknown("its type arguments are unknown") if is_generic else Instance(type_.cls)
        return map_parts(type_, self.general)

    def prescribed(self, function: Function, arg: ast.arg, uses: Uses) -> Verdict | None:
        """By Python, or by the method that it overrides."""
        positional = [*function.node.args.posonlyargs, *function.node.args.args]
        place = positional.index(arg) if arg in positional else None
        for base in self._draft.relatives.overridden(function):
            if base.fullname.startswith("builtins.object.") or function.name in (
                "__exit__",
                "__aexit__",
            ):
                break
            if type_ := self._in_base(function, arg, place, base):
                return Verdict(type_, "inherited", f"it overrides `{base.qualname}`")
        if place is not None and (
            type_ := self._by_convention(function, place, len(positional), uses)
        ):
            return Verdict(type_, "convention", f"Python passes this to `{function.name}`")
        return None

    def _by_convention(self, function: Function, place: int, count: int, uses: Uses) -> Type | None:
        instance, name = self._annotations.instance, function.name
        if function.owner is None:
            return (
                instance("str")
                if name == "__getattr__" and function.parent.parent is None
                else None
            )
        if (name in _NAMING and place == 1) or (name == "__set_name__" and place == 2):
            return instance("str")
        if (
            name in ("__eq__", "__ne__")
            and place == 1
            and (uses.is_type_tested or not (uses.members or uses.combined))
        ):
            return instance("object")
        if name == "__deepcopy__" and place == 1:
            return instance("dict", instance("int"), ANY)
        if name in ("__exit__", "__aexit__") and count == 4 and place:
            error = instance("BaseException")
            return union(
                ((ClassOf(error), error, instance("types.TracebackType"))[place - 1], NONE)
            )
        return None

    def _in_base(
        self, function: Function, arg: ast.arg, place: int | None, base: Function
    ) -> Type | None:
        own, other = function.node.args, base.node.args
        if self._draft.traits.is_overloaded(base) or function.owner is None:
            return None
        if arg is own.vararg or arg is own.kwarg:  # Only if it gathers just what the base's does.
            is_alike = [each.arg for each in parameters(function.node)] == [
                each.arg for each in parameters(base.node)
            ]
            twin = (other.vararg if arg is own.vararg else other.kwarg) if is_alike else None
        else:
            positional = [*other.posonlyargs, *other.args]
            named = {each.arg: each for each in (*positional, *other.kwonlyargs)}
            by_place = positional[place] if place is not None and place < len(positional) else None
            is_renamed = by_place and all(
                each.arg != by_place.arg for each in parameters(function.node)
            )
            twin = named.get(arg.arg) or (by_place if is_renamed else None)
        if twin is None or twin.annotation is None:
            return None
        declared = self._annotations.read(base, twin.annotation, in_header=True)
        type_ = self._evaluator.calls.seen_from(declared, base.owner, SelfType(function.owner.ref))
        if (
            type_ is None
            or first_unknown(type_)
            or any(isinstance(p, SelfType) for p in walk(type_))
        ):
            return None
        is_standard = base.module.origin is Origin.STDLIB
        if is_standard and is_instance_of(type_, "object") and function.name == "__contains__":
            return None  # Few take just anything.
        return (
            None if is_standard and (ANY in alternatives(type_) or _is_internal(type_)) else type_
        )

    def takers(self, function: Function, arg: ast.arg, uses: Uses) -> list[tuple[Type, Function]]:
        """The annotated parameters that get the value as it is."""
        found = []
        for call in dict.fromkeys(uses.passes) if not uses.assigned else ():
            target = target_of(self._evaluator, function, call)
            if target is None or not self._takes_as_declared(target.function):
                continue
            callee, is_bound, receiver = target
            bound = bind(call, callee, is_bound).items()
            given = {name for name, each in bound if getattr(each, "id", None) == arg.arg}
            for twin in (each for each in parameters(callee.node) if each.arg in given):
                declared = twin.annotation and self._annotations.read(callee, twin.annotation, True)
                seen = declared and self._evaluator.calls.seen_from(
                    declared, callee.owner, receiver
                )
                found += [(self.general(seen), callee)] if seen else []
        return found

    def passed_on(self, function: Function, arg: ast.arg, uses: Uses) -> Verdict | None:
        """The narrowest of their types."""
        takers = self.takers(function, arg, uses)
        wanted = {
            type_: callee for type_, callee in takers[::-1] if self._is_telling(type_, callee)
        }
        for type_, callee in wanted.items():
            if all(self._hierarchy.fits(type_, other) for other in wanted):
                if uses.members and not uses.may_be_none:  # The body relies on there being a value.
                    type_ = without(type_, NONE)
                return Verdict(type_, "passed-on", f"it is passed to `{callee.qualname}`")
        return None

    def by_use(self, function: Function, uses: Uses) -> Verdict | None:
        """It is stored as it is in a declared attribute, or is used as only a string can be."""
        for node in uses.stored if not uses.assigned else ():
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            slot = (
                self._evaluator.variables.slot(function, target)
                if isinstance(target, ast.Attribute)
                else None
            )
            if slot and (declaration := slot.declaration) and declaration.annotation:
                type_ = self._annotations.read(declaration.scope, declaration.annotation)
                if declaration.kind is not Kind.PARAMETER and self._is_telling(type_, function):
                    return Verdict(self.general(type_), "used-as", f"it is stored in `{slot.name}`")
        if uses.is_text and not uses.may_be_false:
            return Verdict(self._annotations.instance("str"), "used-as", "it is used as a string")
        return None

    def _takes_as_declared(self, function: Function) -> bool:
        traits = self._draft.traits
        is_kept = traits(function).keeps_result or traits(function).is_context_manager
        return is_kept and not traits.is_overloaded(function)

    def _is_telling(self, type_: Type, callee: Function) -> bool:
        """The standard library takes far more than its callers mean to, as `len` and `print` do."""
        if not is_definite(type_) or is_instance_of(type_, "object") or type_ is NONE:
            return False
        return callee.module.origin is not Origin.STDLIB or is_instance_of(
            type_, "str", "int", "bool"
        )

    @cached_property
    def _choices(self) -> set[str]:
        """The strings in the project's aliases of `Literal`."""
        survey = self._draft.index.survey
        lists = (
            m for path in survey.files_with(b"Literal[") for m in _ALIAS.findall(survey.texts[path])
        )
        return {word.decode() for each in lists for word in re.findall(rb"""["'](\w+)["']""", each)}

    def by_default(self, function: Function, arg: ast.arg, default: Type | None) -> Verdict | None:
        type_ = default.base if isinstance(default, Literal) else default
        if not isinstance(type_, Instance):
            return None
        if not is_instance_of(type_, *SCALARS) and not self._hierarchy.derives_from(
            self._hierarchy.index.cls(type_.cls), "enum.Enum"
        ):
            return None
        documented = _documented(function, arg.arg)
        if is_instance_of(type_, "int") and documented in ("float", "int or float", "float or int"):
            type_ = self._annotations.instance("float")
        elif documented and documented != type_.cls.name.lower():
            return Verdict(Unknown("its docstring gives it another type", "conflicting-evidence"))
        if isinstance(default, Literal) and default.text[1:-1] in self._choices:
            return Verdict(
                Unknown("its default is one of a `Literal`'s choices", "conflicting-evidence")
            )
        return Verdict(type_, "default-value", "its default value has this type")


def _is_internal(type_: Type) -> bool:
    symbols = (
        p.symbol if isinstance(p, Named) else p.cls
        for p in walk(type_)
        if isinstance(p, Named | Instance)
    )
    return any(
        each.name.startswith("_") or each.module.startswith(("_typeshed", "typing_ext"))
        for each in symbols
    )


def _documented(function: Function, name: str) -> str | None:
    """The type that a Google, NumPy or Sphinx docstring gives, in lower case."""
    scopes = (function, function.owner) if function.name == "__init__" else (function,)
    text = "\n".join(ast.get_docstring(each.node) or "" for each in scopes if each)
    # Without NumPy's space before the colon, only a choice of types can be told from prose.
    kind = r"(?:bool|int|float|str)(?:ean|eger|ing)?"
    choice = rf"{kind}(?:,? or \w+|, {kind}\b)"
    forms = rf"{name} \((.*?)\):|{name} : (.*)|:type {name}:(.*)|{name}: ({choice})"
    found = re.search(rf"(?m)^\s*(?:{forms})", text)
    if not found:
        return None
    said = re.sub(
        r"(?i),? *\(?(optional|default.*)\)?|:\w+:|[`~]", "", next(filter(None, found.groups()), "")
    )
    last = said.strip(" []").lower()
    last = last.rpartition(".")[2] if re.fullmatch(r"[\w.]+", last) else last
    return _WORDS.get(last, last)
