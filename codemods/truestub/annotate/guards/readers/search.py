"""Find out who reads a function's annotations, by every route on which it may leave its `def`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache

from truestub.annotate.guards.readers.calls import binds
from truestub.annotate.guards.readers.footprints import Footprints, defined
from truestub.annotate.guards.readers.objects import Callee, Object, Objects
from truestub.annotate.guards.readers.places import places
from truestub.annotate.guards.readers.taint import (
    ANY_MEMBER,
    ITSELF,
    Effect,
    Form,
    Read,
    Summary,
    Taint,
)
from truestub.annotate.guards.readers.unseen import Unseen
from truestub.annotate.guards.readers.uses import Uses
from truestub.annotate.guards.readers.walk import DEPTH, INSTANCE_DEPTH, Flow, Walk
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Class, Function, Module
from truestub.model.sites import Site
from truestub.model.types import Type
from truestub.project.settings import Settings

_NAMESPACE = Taint(Form.FUNCTION, ANY_MEMBER).contained()
_REFLECTS = re.compile(rb"getattr\(|vars\(|getmembers|__dict__|signature\(|get_type_hints")
_PASSES_ITSELF = re.compile(rb"\w\((?:cls|self\.__class__|type\(self\))[,)]")


class Readers:
    def __init__(self, hierarchy: Hierarchy, decided: Mapping[Site, Type]) -> None:
        self._hierarchy, self._footprints = hierarchy, Footprints()
        self._objects = Objects(hierarchy, self._footprints, decided)
        self._uses = Uses(hierarchy, self._objects, self._footprints)
        self._unseen, self._flows = Unseen(hierarchy), cache(self._flow)
        self._asked: defaultdict[Module, set[Hashable]] = defaultdict(set)

    def of(self, function: Function, settings: Settings) -> list[Read]:
        """The nearest first."""
        flow = self._flows(settings.runtime_decorators, settings.safe_decorators)
        self._asked[function.module].add((self._of, flow, function))
        return self._footprints.ask(self._of, flow, function)

    def footprint(self, module: Module) -> set[str]:
        """The marks on which all that has been said of its functions rests."""
        return self._footprints.marks(self._asked[module])

    def _flow(self, runtime: tuple[str, ...], safe: tuple[str, ...]) -> Flow:
        settings = Settings(runtime_decorators=runtime, safe_decorators=safe)
        return Flow(self._hierarchy, self._objects, self._uses, self._footprints, settings)

    def _of(self, flow: Flow, function: Function) -> list[Read]:
        try:
            return [*self._unseen.of(function), *self._followed(flow, function)]
        except RecursionError:
            return [Read("", ITSELF, Effect.TOO_DEEP)]

    def _followed(self, flow: Flow, function: Function) -> list[Read]:
        own = flow.definition(function, Taint(Form.FUNCTION), DEPTH).reads
        home, names = function.parent, {function.name, function.name.replace("__new__", "__init__")}
        around: frozenset[Read] = frozenset()
        if isinstance(home, Class):
            around = self._footprints.ask(self._of_class, flow, home)
        elif isinstance(home, Module):
            around = self._footprints.ask(self._of_module, flow, home)
        shared = (each for each in around if any(fnmatchcase(n, each.member) for n in names))
        return [*sorted(own, key=_order), *sorted(shared, key=_order)]

    def _of_module(self, flow: Flow, module: Module) -> frozenset[Read]:
        walk = Walk(flow, None, INSTANCE_DEPTH)
        for place in self._uses.of_itself(module):
            walk.value(place, Taint(Form.INSTANCE))
        self._footprints.note("globals(")
        for place in places(module, "globals"):
            if getattr(place.parent.node, "func", None) is place.node:
                walk.value(place.parent, _NAMESPACE)
        return walk.finish().reads

    def _of_class(self, flow: Flow, cls: Class) -> frozenset[Read]:
        """Its own relatives read its methods, and so do those of the classes that mix it in."""
        found = [flow.definition(cls, Taint(Form.CLASS), DEPTH)]
        relatives = {
            each: None for c in (cls, *self._mixing(cls)) for each in self._objects.lineage(c)
        }
        found += (self._footprints.ask(self._by_base, flow, each) for each in relatives)
        return frozenset(read for each in found for read in each.reads)

    def _mixing(self, cls: Class) -> Iterator[Class]:
        index = self._hierarchy.index
        for subclass in index.survey.descendants(cls.name):
            module = index.load_file(subclass.path) if subclass.has_several_bases else None
            if isinstance(module, Module):
                for each in module.scopes_mentioning(
                    subclass.name.decode(errors="replace"), b"class "
                ):
                    if isinstance(each, Class) and self._hierarchy.is_subclass(each, cls):
                        yield each

    def _by_base(self, flow: Flow, base: Class) -> Summary:
        """What its metaclass and its own methods do with a class that derives from it."""
        walk, traits = Walk(flow, None, DEPTH - 1), self._objects.traits
        for method in (each for each in base.children if isinstance(each, Function)):
            text = method.text
            is_hook = method.name == "__init_subclass__"
            if is_hook or _REFLECTS.search(text) or _PASSES_ITSELF.search(text):
                if traits.receiver(method):
                    form = Form.CLASS if traits(method).takes_class else Form.INSTANCE
                    for step in binds(Callee(method, 0), 0, Taint(form)):
                        walk.follow(step, step.scope)
        self._footprints.note(defined(f"{base.qualname}.*"))
        for keyword in (each for each in base.node.keywords if each.arg == "metaclass"):
            for meta in self._objects.of(base.parent, keyword.value):
                for name in ("__new__", "__init__") if isinstance(meta, Class) else ():
                    assert isinstance(meta, Class)
                    for each in self._objects.member(Object(meta), name):
                        if isinstance(each, Callee):
                            hook = Callee(each.function, 0)
                            steps = [*binds(hook, 3, _NAMESPACE)]
                            steps += binds(hook, 0, Taint(Form.CLASS)) if name == "__init__" else ()
                            for step in steps:
                                walk.follow(step, step.scope)
        return walk.finish()


def _order(read: Read) -> tuple[str, int]:
    return read.reader, read.effect.value
