"""Follow a tainted value through expressions, variables and calls, to whatever reads it.

Each step away from a function's body costs some depth, and has a summary that is worked
out once. The order of statements is not taken into account.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from functools import cache

from truestub.annotate.guards.readers import known, standard
from truestub.annotate.guards.readers.calls import Binds, Calls, Handed
from truestub.annotate.guards.readers.footprints import Footprints
from truestub.annotate.guards.readers.objects import UNKNOWN, Object, Objects
from truestub.annotate.guards.readers.places import Place, is_ruled_out, markers, places
from truestub.annotate.guards.readers.taint import (
    ANY_MEMBER,
    IN_CONTAINER,
    ITSELF,
    Effect,
    Form,
    Read,
    Slot,
    Summary,
    Taint,
)
from truestub.annotate.guards.readers.uses import Uses, home_of, is_load
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.syntax import Comprehension, FunctionNode, dotted, end_position, position
from truestub.project.settings import Settings

DEPTH = 12
INSTALLED_DEPTH = 14  # It starts anew where a value leaves the project.
INSTANCE_DEPTH = 4
# What a step costs. In a module that has a word for reading annotations it is half of that.
_STEP = 2  # Into a call.
_LEAP = 4  # Into a global or an attribute, where the values of all callers mingle.
_NEAR = DEPTH - _LEAP - _STEP  # Beyond this, code that cannot be found is taken to be harmless.
_MOST_CALLS = 2
_TAKEN_OVER = {
    "__annotations__": Form.HINTS,
    "__signature__": Form.SIGNATURE,
    "__wrapped__": Form.FUNCTION,
}
_FOR_CLASSES = re.compile(r"(?:\w+_)?(?:cls|klass|class|base)_?")
_UNSEEN = Effect.UNSEEN | Effect.UNSEEN_DECORATOR


class Flow:
    """The summaries, and what a walk needs to make them."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        objects: Objects,
        uses: Uses,
        footprints: Footprints,
        settings: Settings,
    ) -> None:
        self.objects, self.uses, self.footprints = objects, uses, footprints
        self.calls = Calls(hierarchy, objects, uses, settings)
        self.may_read = cache(lambda module: known.may_read(module.source.data))

    def variable(self, scope: Scope, name: str, taint: Taint, depth: int) -> Summary:
        """A parameter, a global or an attribute."""
        cost = _STEP if isinstance(scope, Function) else _LEAP
        depth -= cost // 2 if self.may_read(scope.module) else cost
        if taint.form is Form.INSTANCE or taint.member == ANY_MEMBER:
            # All a class's members go to many places, and nearly all of those pick some out.
            is_inside = scope.module.origin is Origin.PROJECT
            is_far = taint.form is Form.INSTANCE and not is_inside
            depth = min(depth, DEPTH - _LEAP if is_far else INSTANCE_DEPTH - 1)
        elif taint.form is Form.CLASS:
            depth = min(depth, DEPTH - _LEAP)
        if depth < 0:
            return Summary()
        return self.footprints.ask(self._variable, scope, name, taint, depth)

    def definition(self, scope: Class | Function, taint: Taint, depth: int) -> Summary:
        """What a `def` or `class` statement makes."""
        return self.footprints.ask(self._definition, scope, taint, depth)

    def _variable(self, scope: Scope, name: str, taint: Taint, depth: int) -> Summary:
        walk = Walk(self, scope if isinstance(scope, Function) else None, depth)
        walk.uses(scope, name, taint)
        return walk.finish()

    def _definition(self, scope: Class | Function, taint: Taint, depth: int) -> Summary:
        walk = Walk(self, None, depth)
        walk.define(scope, taint)
        return walk.finish()


class Walk:
    """What `home` returns goes to the summary. What another function returns goes to its uses."""

    def __init__(self, flow: Flow, home: Function | None, depth: int) -> None:
        self._flow, self._home, self._depth = flow, home, depth
        self._reads: set[Read] = set()
        self._returned: set[Taint] = set()
        self._pending: list[tuple[Place, Taint]] = []
        self._seen: set[tuple[object, ...]] = set()

    def finish(self) -> Summary:
        while self._pending:
            self._climb(*self._pending.pop())
        return Summary(frozenset(self._reads), frozenset(self._returned))

    def value(self, place: Place, taint: Taint) -> None:
        if taint.calls <= _MOST_CALLS and self._is_new(place.node, taint):
            self._pending.append((place, taint))

    def uses(self, scope: Scope, name: str, taint: Taint) -> None:
        if self._is_new(scope, name, taint):
            self._flow.footprints.note_code(scope)
            called = bool(taint.calls) or taint.form is Form.CLASS
            for place in self._flow.uses.of(scope, name, called):
                if taint.form is not Form.FUNCTION or not is_ruled_out(
                    place, taint.member == ANY_MEMBER
                ):
                    self.value(place, taint)

    def define(self, scope: Class | Function, taint: Taint) -> None:
        """It is taken to come through each decorator with its annotations."""
        if not self._is_new(scope, taint):
            return
        self._flow.footprints.note_code(scope)
        for node in scope.node.decorator_list:
            self._hand(Handed(scope.parent, node, None, 0, taint))
        is_special = scope.name.startswith("__") and scope.name.endswith("__")
        traits = self._flow.objects.traits(scope) if isinstance(scope, Function) else None
        if traits and (traits.is_property or traits.is_accessor):
            if taint.calls:
                self._bind(scope.parent, scope.name, taint._replace(calls=taint.calls - 1))
        elif not is_special:
            self._bind(scope.parent, scope.name, taint)

    def follow(self, step: Binds, caller: Scope) -> set[Taint]:
        """Gives the taints of the call's result."""
        is_inside = step.scope.module.origin is Origin.PROJECT
        if caller.module.origin is not Origin.PROJECT:
            return set() if is_inside else self._enter(*step, self._depth)
        return self._enter(*step, self._depth if is_inside else INSTALLED_DEPTH)

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _climb(self, place: Place, taint: Taint) -> None:
        node, above = place.node, place.parent
        self._flow.footprints.note_code(place.scope)
        match above.node:
            case ast.Attribute(_, name, ast.Load()):
                self._attribute(above, name, taint)
            case ast.Call(head) if head is node:
                if taint.calls:
                    self.value(above, taint._replace(calls=taint.calls - 1))
                elif taint == Taint(Form.CLASS):
                    self.value(above, Taint(Form.INSTANCE))
            case ast.Call(_, arguments):
                self._positional(above, node, arguments, taint)
            case ast.keyword(name) if isinstance(above.parent.node, ast.Call):
                if name:
                    self._argument(above.parent, name, taint)
                elif isinstance(taint.slot, str):
                    self._argument(above.parent, taint.slot, taint.contained(None))
            case ast.Subscript(value, key, ast.Load()) if value is node:
                self._apply(above, standard.of_item(key, taint), taint)
            case ast.Subscript(value, _, ast.Store()) if value is not node:
                self._fill(above._replace(node=value), taint)
            case ast.Dict(keys, values):
                found = (k for k, v in zip(keys, values, strict=True) if v is node)
                label = getattr(next(found, None), "value", None)
                self.value(
                    above, taint.contained(label if isinstance(label, str) else IN_CONTAINER)
                )
            case ast.List() | ast.Tuple() | ast.Set() | ast.ListComp() | ast.SetComp():
                self.value(above, taint.contained())
            case ast.DictComp() | ast.GeneratorExp():
                self.value(above, taint.contained())
            case ast.IfExp(test) | ast.If(test) | ast.While(test) if test is node:
                pass
            case (
                ast.IfExp()
                | ast.BoolOp()
                | ast.Await()
                | ast.Starred()
                | ast.BinOp(op=ast.Add() | ast.BitOr())
            ):
                self.value(above, taint)
            case ast.Lambda():
                self.value(above, taint._replace(calls=taint.calls + 1))
            case ast.Compare(key, [ast.In() | ast.NotIn()]) if taint.form is Form.HINTS:
                self._apply(above, standard.of_item(key, taint), taint)
            case _:
                self._statement(place, taint)
        for marker in markers(place) if taint == Taint(Form.CLASS) else ():
            self._hand(Handed(place.scope, marker.func, marker, 0, taint))

    def _statement(self, place: Place, taint: Taint) -> None:
        scope, node, above = place.scope, place.node, place.parent
        match above.node:
            case ast.Assign(targets):
                for target in targets:
                    self._assign(above._replace(node=target), taint)
            case ast.AnnAssign(target, value=value) | ast.AugAssign(target, value=value):
                if value is node:
                    self._assign(above._replace(node=target), taint)
            case ast.NamedExpr(target):
                self._assign(above._replace(node=target), taint)
                self.value(above, taint)
            case ast.For(target, source) | ast.AsyncFor(target, source) if source is node:
                for each in self._outcome(above, standard.of_item(None, taint), taint):
                    self._assign(above._replace(node=target), each)
            case ast.comprehension(target, source) if source is node:
                for each in self._outcome(above, standard.of_item(None, taint), taint):
                    self._in_comprehension(above.parent, target, each)
            case ast.Return() | ast.YieldFrom() if isinstance(scope, Function):
                self._give_back(scope, taint)
            case ast.Yield() if isinstance(scope, Function):
                self._give_back(scope, taint.contained())
            case ast.ClassDef() if taint == Taint(Form.CLASS) and self._depth > 0:
                for subclass in scope.variants(above.node.name):
                    if subclass.node is above.node:
                        self._reads |= self._flow.definition(
                            subclass, taint, self._depth - _STEP
                        ).reads

    def _attribute(self, place: Place, name: str, taint: Taint) -> None:
        above = place.parent
        call = above.node if isinstance(above.node, ast.Call) else None
        is_container = taint.slot is not None or not taint.has_members
        if call and call.func is place.node and name in known.GETTERS and is_container:
            if name in ("get", "pop", "setdefault") and call.args:
                if not isinstance(above.parent.node, ast.Expr):
                    self._apply(above, standard.of_item(call.args[0], taint), taint)
            elif name in ("items", "values") and taint.form is Form.HINTS and taint.slot is None:
                self._apply(above, [Effect.BOTH], taint)
            else:
                self.value(
                    above, taint if name == "copy" or taint.slot is None else taint.contained()
                )
            return
        self._apply(place, standard.of_attribute(name, taint), taint)
        # In the project, a method's own name leads to such places.
        module = place.scope.module
        if taint.has_members and not is_container and not taint.calls and name[:2] != "__":
            if module.origin is not Origin.PROJECT and self._flow.may_read(module):
                self.value(place, Taint(Form.FUNCTION, name))

    def _positional(
        self, call: Place, node: ast.AST, arguments: list[ast.expr], taint: Taint
    ) -> None:
        number = next(n for n, each in enumerate(arguments) if each is node)
        if isinstance(node, ast.Starred):
            if not isinstance(taint.slot, int):
                return
            number, taint = number + max(taint.slot, 0), taint.contained(None)
        self._argument(call, number, taint)

    def _argument(self, place: Place, slot: Slot, taint: Taint) -> None:
        call = place.node
        assert isinstance(call, ast.Call)
        head = call.func
        name = head.attr if isinstance(head, ast.Attribute) else dotted(head)
        if name == "wraps":
            self._wraps(place, taint)
            return
        if name == "update_wrapper" and slot in (1, "wrapped") and call.args:
            self._assign(place._replace(node=call.args[0]), taint)
            self.value(place, taint)
            return
        if name == "map" and slot == 1:
            for each in self._hand(
                Handed(place.scope, call.args[0], call, 0, taint.contained(None))
            ):
                self.value(place, each.contained())
            return
        if isinstance(head, ast.Attribute) and name in known.PUTTERS:
            self._fill(place._replace(node=head.value), taint)
        for each in self._hand(Handed(place.scope, head, call, slot, taint)):
            self.value(place, each)

    def _wraps(self, call: Place, taint: Taint) -> None:
        """What it is applied to takes over the annotations."""
        above = call.parent
        if isinstance(above.node, FunctionNode):
            for each in call.scope.variants(above.node.name):
                self.define(each, taint)
        elif isinstance(above.node, ast.Call) and above.node.args:
            self._assign(above._replace(node=above.node.args[0]), taint)
            self.value(above, taint)

    def _hand(self, handed: Handed) -> set[Taint]:
        results: set[Taint] = set()
        is_near = self._depth >= _NEAR and handed.scope.module.origin is Origin.PROJECT
        for step in self._flow.calls.steps(handed):
            if isinstance(step, Binds):
                results |= self.follow(step, handed.scope)
            elif isinstance(step, Taint):
                results.add(step)
            elif not step.effect & _UNSEEN or (is_near and _is_singled_out(step.member)):
                self._reads.add(step)
        return results

    def _enter(self, scope: Scope, name: str, taint: Taint, depth: int) -> set[Taint]:
        """One summary serves whichever member the value is."""
        member = taint.member
        if member and taint.form is Form.FUNCTION and _FOR_CLASSES.fullmatch(name):
            return set()  # That member is a class, whose annotations are those of its fields.
        found = self._flow.variable(scope, name, taint._replace(member=_shared(member)), depth)
        is_outside = isinstance(scope, Function) and scope.module.origin is not Origin.PROJECT
        for read in found.reads:
            read = read._replace(member=member) if read.member == _shared(member) else read
            if not read.effect & _UNSEEN or _is_singled_out(read.member):
                self._reads.add(read._replace(reader=_entrance(scope)) if is_outside else read)
        return {
            each._replace(member=member) if each.member == _shared(member) and member else each
            for each in found.returned
        }

    def _bind(self, scope: Scope, name: str, taint: Taint) -> None:
        if not isinstance(scope, Function):
            if taint.form is Form.HINTS:  # They are kept, for anyone to act on.
                self._reads.add(Read(f"{scope.fullname}.{name}", taint.member, Effect.BOTH))
            else:
                self._enter(scope, name, taint, self._depth)
        elif scope.name == "__init__" and name == self._flow.objects.traits.receiver(scope):
            self._give_back(scope, taint)
        else:
            self.uses(scope, name, taint)

    def _assign(self, target: Place, taint: Taint) -> None:
        scope = target.scope
        match target.node:
            case ast.Name(name):
                self._bind(home_of(scope, name), name, taint)
            case ast.Tuple(items) | ast.List(items):
                for item in items:
                    self._assign(target._replace(node=item), taint.contained(None))
            case ast.Starred(value):
                self._assign(target._replace(node=value), taint.contained())
            case ast.Subscript(value):
                self._fill(target._replace(node=value), taint)
            case ast.Attribute(owner, name) if _TAKEN_OVER.get(name) is taint.form:
                self._assign(target._replace(node=owner), Taint(Form.FUNCTION, taint.member))
            case ast.Attribute(owner, name):
                self._store(target, owner, name, taint)

    def _store(self, target: Place, owner: ast.expr, name: str, taint: Taint) -> None:
        scope, owners = target.scope, self._flow.objects.of(target.scope, owner)
        for place in places(scope, name, b".") if isinstance(scope, Function) else ():
            if dotted(place.node) == dotted(target.node) and is_load(place):
                self.value(place, taint)
        for each in owners:
            if isinstance(each, Object | Class):
                self._bind(each.cls if isinstance(each, Object) else each, name, taint)
            elif isinstance(each, Module):
                self._bind(each, name, taint)
        if owners <= {UNKNOWN}:
            self._bind(scope.module, f".{name}", taint)

    def _fill(self, container: Place, taint: Taint) -> None:
        """Something is put into it."""
        node = container.node
        while isinstance(node, ast.Subscript | ast.Call):  # As in `table.setdefault(key, [])`.
            inner = node.value if isinstance(node, ast.Subscript) else node.func
            node = (
                inner.value
                if isinstance(node, ast.Call) and isinstance(inner, ast.Attribute)
                else inner
            )
        self._assign(container._replace(node=node), taint.contained())

    def _in_comprehension(self, whole: Place, target: ast.expr, taint: Taint) -> None:
        node = whole.node
        assert isinstance(node, Comprehension)
        for name in (each.id for each in ast.walk(target) if isinstance(each, ast.Name)):
            for place in filter(is_load, places(whole.scope, name)):
                inner = place.node
                if isinstance(inner, ast.Name) and position(node) <= position(inner) < end_position(
                    node
                ):
                    self.value(place, taint)

    def _give_back(self, function: Function, taint: Taint) -> None:
        if function is self._home:
            self._returned.add(taint)
        elif taint.form is Form.HINTS and not taint.calls:
            self._reads.add(Read(function.fullname, taint.member, Effect.BOTH))
        elif taint.calls < _MOST_CALLS and taint.form is not Form.INSTANCE:
            self.define(function, taint._replace(calls=taint.calls + 1))

    def _apply(self, place: Place, outcome: Iterable[Taint | Effect], source: Taint) -> None:
        for each in self._outcome(place, outcome, source):
            self.value(place, each)

    def _outcome(
        self, place: Place, outcome: Iterable[Taint | Effect], source: Taint
    ) -> Iterator[Taint]:
        for each in outcome:
            if isinstance(each, Taint):
                yield each
            else:
                self._reads.add(Read(place.scope.fullname, source.member, each))


def _shared(member: str) -> str:
    return member if member == ANY_MEMBER else ITSELF


def _is_singled_out(member: str) -> bool:
    """To hand every member of a class to unknown code is too common to be a warning."""
    return member == ITSELF or (member.endswith(ANY_MEMBER) and member != ANY_MEMBER)


def _entrance(scope: Scope) -> str:
    outer = scope.outermost or scope
    return outer.fullname.removesuffix(".__init__").removesuffix(".__call__")
