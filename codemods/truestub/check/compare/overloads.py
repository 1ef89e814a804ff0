"""Match a stub's overloads with the runtime's, one by one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from truestub.check.compare.parameters import Fault, Pairing, Refusals
from truestub.check.runtime.callables import Routine
from truestub.check.signatures import Kind, Parameter, Signature
from truestub.check.types.relations import Relations
from truestub.model.types import Type, members, union

_MAX_CALLS = 64
_MISFIT_CODES = ("parameter-type", "extra-parameter", "missing-parameter")


@dataclass
class Match:
    """What the runtime has for one overload of the stub."""

    partners: list[Signature]  # None if no call of it works; several if it merges them.
    faults: list[Fault] = field(default_factory=list)
    order: tuple[str, ...] = ()
    pairs: list[tuple[Parameter, Parameter]] = field(default_factory=list)  # With one partner.
    is_exclusive: bool = False  # No other overload of the stub has the same partner.

    @property
    def result(self) -> Type:
        return union(each.result for each in self.partners)


class Overloads:
    def __init__(
        self,
        stubs: Sequence[Signature],
        actual: Routine,
        relations: Relations,
        refused: Refusals,
        by_position: bool,
    ) -> None:
        self._stubs = stubs
        self._actual = actual
        self._relations = relations
        self._refused = refused
        self._by_position = by_position
        self.matches = [self._match(stub) for stub in stubs]
        for signature in actual.signatures:
            self._share([each for each in self.matches if each.partners == [signature]])

    def _pair(self, stub: Signature, actual: Signature) -> Pairing:
        return Pairing(stub, actual, self._refused, self._by_position)

    def _match(self, stub: Signature) -> Match:
        pairings = [(each, self._pair(stub, each)) for each in self._actual.signatures]
        partner, pairing = min(pairings, key=lambda each: _distance(self._relations, stub, *each))
        if pairing.unsound and len(pairings) > 1 and (merged := self._merged(stub)):
            return Match(merged)
        return Match([partner], pairing.faults, pairing.order, pairing.pairs)

    def _merged(self, stub: Signature) -> list[Signature]:
        """The overloads that together take every call of one signature, if they do."""
        found: list[Signature] = []
        for call in itertools.islice(_calls(stub), _MAX_CALLS):
            pairings = [(each, self._pair(call, each)) for each in self._actual.signatures]
            partner, pairing = min(
                pairings, key=lambda each: _distance(self._relations, call, *each)
            )
            if pairing.unsound:
                return []
            found += [partner] * (partner not in found)
        return found

    def _share(self, group: list[Match]) -> None:
        """Overloads with one partner each describe a part of it, and together all of it."""
        is_listed = self._actual.dialect.is_binding or len(self._actual.signatures) > 1
        if is_listed and len(group) > 1:
            best = min(group, key=lambda each: (_misfits(each.faults), len(each.faults)))
            for match in (each for each in group if each is not best and _misfits(each.faults)):
                match.partners, match.faults = [], []
            group = [each for each in group if each.partners]
        if len(group) == 1:
            group[0].is_exclusive = True
        elif group:
            gaps = [{(f.code, f.subject) for f in each.faults} for each in group]
            for match in group:
                common = set.intersection(*gaps) if match is group[0] else set()
                kept = (f for f in match.faults if f.is_unsound or (f.code, f.subject) in common)
                match.faults = [
                    fault if _suits_one_overload(fault) else replace(fault, step=None)
                    for fault in kept
                ]

    def missing(self) -> Iterator[Signature]:
        """The runtime's overloads that the stub gives no way to call."""
        for actual in self._actual.signatures if len(self._actual.signatures) > 1 else ():
            if not any(actual in match.partners for match in self.matches):
                if not any(_covers(self._relations, stub, actual) for stub in self._stubs):
                    yield actual


def _suits_one_overload(fault: Fault) -> bool:
    return fault.is_unsound and fault.code in ("parameter-name", "parameter-kind", "default-value")


def _misfits(faults: list[Fault]) -> int:
    return sum(fault.is_unsound and fault.code in _MISFIT_CODES for fault in faults)


def _distance(
    relations: Relations, stub: Signature, actual: Signature, pairing: Pairing
) -> tuple[int, ...]:
    converted = sum(own.type != other.type for own, other in pairing.pairs)
    unrelated = sum(not relations.overlaps(own.type, other.type) for own, other in pairing.pairs)
    return (
        _misfits(pairing.faults),
        len(pairing.unsound),
        unrelated,
        len(pairing.faults),
        converted,
        not relations.agrees(stub.result, actual.result),
    )


def _calls(stub: Signature) -> Iterator[Signature]:
    """The signature split up by its number of arguments, and by the members of its unions."""
    positional = stub.positional
    others = [each for each in stub.parameters if not each.is_positional]
    for count in range(sum(each.is_required for each in positional), len(positional) + 1):
        given = [replace(each, default=None) for each in positional[:count]]
        for keywords in dict.fromkeys((tuple(p for p in others if p.is_required), tuple(others))):
            chosen = [*given, *(replace(each, default=None) for each in keywords)]
            split = ([replace(p, type=type_) for type_ in members(p.type)] for p in chosen)
            yield from (replace(stub, parameters=each) for each in itertools.product(*split))


def _covers(relations: Relations, stub: Signature, actual: Signature) -> bool:
    """Whether a call that gives all of the runtime's parameters can be written at all."""
    rest, keywords = stub.of_kind(Kind.VAR_POSITIONAL), stub.of_kind(Kind.VAR_KEYWORD)
    named = {each.name: each for each in stub.parameters}
    positional = stub.positional
    used = [
        *(positional[i] if i < len(positional) else rest for i in range(len(actual.positional))),
        *(named.get(p.name, keywords) for p in actual.parameters if p.kind is Kind.KEYWORD_ONLY),
    ]
    given = [each for each in actual.parameters if not each.kind.stars]
    return all(each in used for each in stub.parameters if each.is_required) and all(
        own is not None and relations.overlaps(own.type, other.type)
        for own, other in zip(used, given, strict=True)
    )
