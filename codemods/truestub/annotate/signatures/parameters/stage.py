"""Decide each bare parameter's type from evidence, and hold that against its uses and callers."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from truestub.annotate.drafts import Draft
from truestub.annotate.guards.comments import comment_objects
from truestub.annotate.infer.expressions import SCALARS
from truestub.annotate.infer.solver import Verdict
from truestub.annotate.signatures.clearance import objection, own_parameters
from truestub.annotate.signatures.parameters.arrivals import Arrivals
from truestub.annotate.signatures.parameters.callers import Callers, is_private
from truestub.annotate.signatures.parameters.evidence import Evidence, is_definite
from truestub.annotate.signatures.parameters.mentions import Mentions
from truestub.annotate.signatures.parameters.uses import Uses, uses_in
from truestub.emit.edits import Edit
from truestub.emit.speller import Spelling
from truestub.index.resolve import definitions
from truestub.index.scopes import Function, Module
from truestub.index.syntax import default_of, dotted
from truestub.model.codes import Reason
from truestub.model.types import (
    NONE,
    ClassOf,
    Instance,
    Literal,
    Signature,
    Type,
    Unknown,
    alternatives,
    first_unknown,
    is_instance_of,
    union,
    walk,
    without,
)

_NO_EVIDENCE = Verdict(Unknown("no default, caller, override or use gives its type", "no-evidence"))


class Stage:
    def __init__(self, draft: Draft, mentions: Mentions) -> None:
        self._draft, self._hierarchy, self._tidy = draft, draft.hierarchy, draft.tidy
        self._evaluator = draft.evaluator()
        self._evidence = Evidence(draft, self._evaluator)
        self._callers = Callers(draft, self._evaluator, mentions)
        self._arrivals = Arrivals(self._evaluator, self._callers)

    def annotate(self, draft: Draft, module: Module) -> None:
        plan = draft.plan(module)
        for function in module.functions:
            bare = [each for each in own_parameters(draft, function) if each.annotation is None]
            refusal = comment_objects(function, True) if bare else None
            if bare and draft.traits.is_overloaded(function):
                refusal = Reason("overload", "its overloads decide its types")
            uses = uses_in(function) if bare and not refusal else {}
            for arg in bare:
                verdict = _NO_EVIDENCE if refusal else self._decide(function, arg, uses[arg.arg])
                spelling = refusal or self._spell(function, verdict)
                if isinstance(spelling, Reason):
                    plan.skip(function, spelling, arg.arg)
                else:
                    plan.add(
                        Edit(function, spelling, arg.arg), Reason(verdict.code, verdict.reason)
                    )

    def _spell(self, function: Function, verdict: Verdict) -> Spelling | Reason:
        if unknown := first_unknown(verdict.type):
            return Reason(unknown.code, unknown.detail)
        speller, is_capped = self._draft.speller(function.module), verdict.code != "inherited"
        return objection(self._draft, function) or speller.spell(verdict.type, function, is_capped)

    def _decide(self, function: Function, arg: ast.arg, uses: Uses) -> Verdict:
        node = default_of(function.node, arg)
        default = self._evaluator.own(function.parent, node) if node else None
        is_variadic = arg in (function.node.args.vararg, function.node.args.kwarg)
        if verdict := self._evidence.prescribed(function, arg, uses):
            if verdict.code == "convention" or is_variadic:
                return self._beside_default(verdict, default)
            return self._inherited(function, arg, self._beside_default(verdict, default), uses)
        if is_variadic or len(definitions(function)) > 1 + self._draft.traits(function).is_accessor:
            return _NO_EVIDENCE
        verdict = self._evidence.passed_on(function, arg, uses)
        verdict = verdict or self._evidence.by_use(function, uses)
        verdict = verdict or self._from_callers(function, arg, default)
        verdict = verdict or self._evidence.by_default(function, arg, default)
        if verdict is None or first_unknown(verdict.type):
            return verdict or _NO_EVIDENCE
        if (
            default
            and not is_definite(default)
            and not isinstance(node, ast.Tuple | ast.List | ast.Dict)
        ):
            return _conflict("the type of its default value is unknown")
        type_ = self._widened(function, arg, verdict, default, uses)
        problem = next(self._objections(function, arg, verdict._replace(type=type_), uses), None)
        return _conflict(problem) if problem else verdict._replace(type=type_)

    def _beside_default(self, verdict: Verdict, default: Type | None) -> Verdict:
        if default is NONE:
            return verdict._replace(type=self._tidy.collapse(union((verdict.type, NONE))))
        if default and is_definite(default) and not self._hierarchy.fits(default, verdict.type):
            return _conflict("its default value does not fit the type that is prescribed")
        return verdict

    def _inherited(self, function: Function, arg: ast.arg, verdict: Verdict, uses: Uses) -> Verdict:
        """An override may take more than the method that it replaces."""
        if not is_definite(verdict.type):
            return verdict
        for node in uses.tested_classes if not uses.assigned else ():
            tested = self._evaluator.own(function, node)
            if isinstance(tested, ClassOf) and self._is_apart(tested.instance, verdict.type):
                return _conflict("the body takes a class that the overridden method does not")
        return verdict._replace(type=self._widened(function, arg, verdict, None, uses))

    def _is_apart(self, first: Type, second: Type) -> bool:
        """Whether they are plain classes, of which neither derives from the other."""
        own, *others = (self._hierarchy.nominal(e) for e in (first, *alternatives(second)))
        return own is not None and all(
            each is not None
            and not self._hierarchy.header(self._hierarchy.index.cls(each.cls)).is_protocol
            and not self._hierarchy.as_base(own, self._hierarchy.index.cls(each.cls))
            and not self._hierarchy.as_base(each, self._hierarchy.index.cls(own.cls))
            for each in others
        )

    def _from_callers(
        self, function: Function, arg: ast.arg, default: Type | None
    ) -> Verdict | None:
        relatives, traits = self._draft.relatives, self._draft.traits(function)
        is_plain = len(function.node.decorator_list) == (traits.is_static or traits.takes_class)
        if not is_private(function) or not is_plain or traits.is_placeholder:
            return None
        has_unknown_base = function.owner and any(
            self._hierarchy.header(each).has_unknown_base
            for each in self._hierarchy.mro(function.owner)
        )
        is_extended = (
            function.name == "__init__"
            and function.owner
            and self._draft.index.survey.descendants(function.owner.name)
        )
        if (
            has_unknown_base
            or is_extended
            or relatives.overridden(function)
            or relatives.overriders(function).members
        ):
            return None
        calls = self._callers(function)
        if not calls.are_all or not calls.passed[arg.arg]:
            return None
        passed = map(self._arrivals.exact, calls.passed[arg.arg])
        values = [self._evidence.general(each) for each in (*passed, *filter(None, [default]))]
        if not all(map(is_definite, values)) or (type_ := self._tidy.join(values)) is NONE:
            return None
        # Classes and functions are mostly passed generically, and a tuple for any sequence.
        if any(isinstance(part, ClassOf | Signature) for part in walk(type_)):
            return None
        if any(is_instance_of(each, "tuple") for each in alternatives(type_)):
            return None
        return Verdict(type_, "callers", "it is private, and this is what all its callers pass")

    def _widened(
        self, function: Function, arg: ast.arg, verdict: Verdict, default: Type | None, uses: Uses
    ) -> Type:
        """Let in None, and floats beside integers. Any other value that it gets is a conflict."""
        type_, arrivals = verdict.type, self._arrivals
        # A default says least, so even a value that only may arrive counts against it.
        is_weak = verdict.code == "default-value"
        values = [*(arrivals.known if is_weak else arrivals.direct)(function, arg.arg)]
        values += (*[NONE] * uses.may_be_none, *(alternatives(default) if default else ()))
        if is_weak and is_instance_of(type_, "int") and self._meets_floats(function, arg, uses):
            type_ = self._hierarchy.annotations.instance("float")
        for value in map(self._evidence.general, dict.fromkeys(values)):
            if not is_definite(value) and (not _is_scalar(type_) or isinstance(value, Unknown)):
                continue  # Half a type is enough only to tell it from a number or a string.
            if not self._hierarchy.fits(value, type_):
                is_wider = is_instance_of(value, "float") and is_instance_of(
                    without(type_, NONE), "int"
                )
                if value is not NONE and not is_wider:
                    said = "a caller or its default gives it a value of another type"
                    return _conflict(said).type
                type_ = self._tidy.collapse(union((type_, value)))
        return type_

    def _meets_floats(self, function: Function, arg: ast.arg, uses: Uses) -> bool:
        """Whether the body mixes it with floats, or only hands it to what takes them."""
        if uses.is_index:
            return False
        nodes = filter(None, (*uses.assigned, *uses.compared, *uses.combined))
        values = [v for node in nodes for v in self._arrivals.sources(function, node, reach=0)]
        values += self._arrivals.stored_beside(function, uses)
        wanted = [alternatives(type_) for type_, _ in self._evidence.takers(function, arg, uses)]
        is_taken = len(wanted) == len(uses.passes) > 0 and all(
            any(map(_is_real, w)) for w in wanted
        )
        return is_taken or any(is_instance_of(each, "float") for each in values)

    def _objections(
        self, function: Function, arg: ast.arg, verdict: Verdict, uses: Uses
    ) -> Iterator[str]:
        type_, is_weak = verdict.type, verdict.code == "default-value"
        if unknown := first_unknown(type_):
            yield unknown.detail
        options = alternatives(without(type_, NONE))
        if uses.is_type_tested and (len(options) == 1 or is_weak):
            yield "the body tests its type, so it may be something else too"
        is_required = verdict.code == "passed-on" and not default_of(function.node, arg)
        if (
            is_required
            and uses.may_be_false
            and not uses.members
            and NONE not in alternatives(type_)
        ):
            if not is_instance_of(type_, "bool"):
                yield "the body tests its truth, so it may be None too"
        for wanted, callee in self._evidence.takers(function, arg, uses) if is_weak else ():
            if all(isinstance(each, Literal) for each in alternatives(without(wanted, NONE))):
                yield f"`{callee.qualname}` takes only some values of that type"
        for option, member in ((o, m) for o in options for m in sorted(uses.members)):
            if not uses.is_type_tested and not self._may_have(option, member):
                yield f"the body uses `{member}`, which that type lacks"
        for node in filter(None, (*uses.assigned, *(uses.compared if _is_scalar(type_) else ()))):
            value = self._evaluator.own(function, node)
            if not is_definite(value) and node in uses.assigned and _converts(node, arg.arg):
                yield "the body converts it to a value of unknown type"
            if not is_definite(value) and _is_scalar(type_):
                value = union(self._arrivals.sources(function, node, reach=0))
            elif not is_definite(value):
                continue
            if not self._hierarchy.fits(value, type_):
                yield "the body gives it, or compares it with, a value of another type"

    def _may_have(self, type_: Type, member: str) -> bool:
        nominal = self._hierarchy.nominal(type_)
        names = (member, "__getattr__", *(["__iter__"] if member == "__contains__" else ()))
        if nominal is None or any(
            self._hierarchy.member(self._hierarchy.index.cls(nominal.cls), each) for each in names
        ):
            return True
        assigned = re.compile(rb"\.%s\s*[:=]" % re.escape(member).encode())
        order = (
            each
            for each in self._hierarchy.mro(self._hierarchy.index.cls(nominal.cls))
            if not each.module.is_stub
        )
        return any(
            self._hierarchy.header(each).has_unknown_base
            or assigned.search(each.module.source.data)
            for each in order
        )


def _converts(node: ast.expr, name: str) -> bool:
    """A checker would take the result for the declared type, and so would our own inference."""
    if not isinstance(node, ast.Call) or dotted(node.func) in ("min", "max", "abs"):
        return False
    return any(getattr(part, "id", None) == name for each in node.args for part in ast.walk(each))


def _is_real(type_: Type) -> bool:
    is_protocol = isinstance(type_, Instance) and type_.cls.name == "SupportsFloat"
    return is_protocol or is_instance_of(type_, "float")


def _is_scalar(type_: Type) -> bool:
    return all(is_instance_of(each, *SCALARS) for each in alternatives(without(type_, NONE)))


def _conflict(detail: str) -> Verdict:
    return Verdict(Unknown(detail, "conflicting-evidence"))
