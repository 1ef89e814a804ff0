"""Find the running object behind each traced call of an extension, if it is the same build."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from truestub.check.observed.values import Values
from truestub.check.runtime.objects import Object, Runtime, RuntimeClass
from truestub.check.signatures import Kind, Signature
from truestub.check.types.running import UNKNOWN
from truestub.model.types import Type
from truestub.observe.tracer.recorder import digest
from truestub.project.errors import Failure
from truestub.traces.reading import NativeCall, Place


class Call(NamedTuple):
    """`owner` is a module or a class. A call of a class is one of its `__init__`."""

    owner: Object
    name: str
    use: str
    receiver: RuntimeClass | None
    arguments: tuple[Type, ...]
    keywords: dict[str, Type]
    has_more_keywords: bool
    result: Type
    place: Place

    def bind(self, signature: Signature) -> list[tuple[str, Type]] | None:
        """Each argument with the name of its parameter, or None if the call does not fit."""
        positional = signature.positional
        rest, others = (signature.of_kind(each) for each in (Kind.VAR_POSITIONAL, Kind.VAR_KEYWORD))
        takers = [
            positional[i] if i < len(positional) else rest for i in range(len(self.arguments))
        ]
        kinds = (Kind.POSITIONAL_OR_KEYWORD, Kind.KEYWORD_ONLY)
        named = {p.name: p for p in signature.parameters if p.kind in kinds and p not in takers}
        takers += (named.get(name, others) for name in self.keywords)
        is_short = any(each.is_required and each not in takers for each in signature.parameters)
        if None in takers or (is_short and not self.has_more_keywords):
            return None
        pairs = zip(takers, (*self.arguments, *self.keywords.values()), strict=True)
        return [(taker.name, seen) for taker, seen in pairs if taker]


class NativeCalls:
    def __init__(self, values: Values, runtime: Runtime, package: str) -> None:
        self._values, self._runtime = values, runtime
        self._build = cache(self._find_build)
        self.by_member: defaultdict[Object, list[Call]] = defaultdict(list)  # Or by class.
        stale = set()
        for traced in sorted(values.traces.natives, key=lambda each: (each.place, repr(each))):
            module = traced.target.partition(":")[0]
            if module.partition(".")[0].lstrip("_") != package.lstrip("_"):
                continue
            if traced.build == self._build(module):
                self._add(traced)
            elif runtime.module(module):
                stale.add(module)
        advice = "so the calls of that build are not used; run `truestub trace` again"
        self.warnings = [
            Failure(
                Path(), "stale-trace", f"`{each}` is not the build that was traced, {advice}", 0
            )
            for each in sorted(stale)
        ]

    def _find_build(self, name: str) -> str | None:
        while name:
            module = self._runtime.module(name)
            if module and (file := module.ask("module")["file"]):
                with contextlib.suppress(OSError):
                    return digest(Path(file).read_bytes())
            name = name.rpartition(".")[0]
        return None

    def _add(self, traced: NativeCall) -> None:
        module, _, qualname = traced.target.partition(":")
        outer, _, name = qualname.rpartition(".")
        owner = self._runtime.lookup(module, outer) if outer else self._runtime.module(module)
        member, values = owner.attribute(name) if owner else None, self._values
        if owner is None or member is None:
            return
        if member.as_class:
            owner, name = member, "__init__"
        given = [each for _, shapes in traced.keywords for each in shapes]
        given += (each for shapes in traced.arguments for each in shapes)
        # What a function makes of a double is no evidence either.
        is_real = not any(map(values.is_double, (*given, traced.receiver or "")))
        call = Call(
            owner,
            name,
            traced.use,
            values.cls(traced.receiver) if traced.receiver else None,
            tuple(map(values.joined, traced.arguments)),
            {key: values.joined(shapes) for key, shapes in traced.keywords},
            traced.has_more_keywords,
            values.joined(traced.result) if is_real else UNKNOWN,
            traced.place,
        )
        self.by_member[owner if name == "__init__" else member].append(call)
