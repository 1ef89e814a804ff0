"""Compare one signature of a stub with one of the runtime."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from truestub.check.corrections import (
    Add,
    Narrow,
    Remove,
    Rename,
    Reorder,
    SetDefault,
    SetKind,
    Step,
)
from truestub.check.signatures import Kind, Parameter, Signature
from truestub.check.types.running import (
    UNKNOWN,
    shown,
)
from truestub.model.types import Type

Refusals = Callable[[Type, Parameter], list[Type]]


@dataclass(frozen=True)
class Fault:
    code: str
    subject: str
    stub: str
    runtime: str
    step: Step | None = None
    # The stub allows a call that fails or misleads, rather than forbidding one that works.
    is_unsound: bool = True


class Pairing:
    """Which parameter of the stub stands for which of the runtime, and how they differ.

    With `by_position`, as for operators, nobody passes a keyword, so names and kinds do not count.
    """

    def __init__(
        self, stub: Signature, actual: Signature, refused: Refusals, by_position: bool = False
    ) -> None:
        if by_position:
            stub = _spelt_out(stub, actual)
            stub = stub.positional_up_to(len(stub.parameters))
            actual = actual.positional_up_to(len(actual.parameters))
        self._stub = stub
        self._actual = actual
        self._refused = refused
        self._pairs: dict[str, Parameter] = {}  # By the stub's name.
        self._pair_by_name(by_position)
        self._pair_by_place()
        self.faults = [*self._of_pairs(), *self._of_kinds(), *self._extras(), *self._missing()]
        self.faults += self._of_order()

    @property
    def order(self) -> tuple[str, ...]:
        names = {actual.name: name for name, actual in self._pairs.items()}
        return tuple(names.get(each.name, each.name) for each in self._actual.parameters)

    @property
    def unsound(self) -> list[Fault]:
        return [fault for fault in self.faults if fault.is_unsound]

    @property
    def pairs(self) -> list[tuple[Parameter, Parameter]]:
        return [(p, self._pairs[p.name]) for p in self._stub.parameters if p.name in self._pairs]

    def _pair_by_name(self, by_position: bool) -> None:
        named = {each.name: each for each in self._actual.parameters if not each.kind.stars}
        # A positional-only parameter is whatever stands in its place, unless it was only moved.
        is_permuted = {p.name for p in self._stub.positional} >= {
            p.name for p in self._actual.positional if p.is_required
        }
        for each in self._stub.parameters:
            match = self._actual.of_kind(each.kind) if each.kind.stars else named.get(each.name)
            is_nameless = each.kind is Kind.POSITIONAL_ONLY and (by_position or not is_permuted)
            if match and not (is_nameless and not self._only_lacks_some()):
                self._pairs[each.name] = match
        if by_position:
            self._pairs = {
                name: each for name, each in self._pairs.items() if not each.is_positional
            }

    def _only_lacks_some(self) -> bool:
        actual = {each.name for each in self._actual.positional}
        return all(each.name in actual for each in self._stub.positional)

    def _pair_by_place(self) -> None:
        """Pair what is left between the same neighbours. Those are renamed."""
        taken = {each.name: name for name, each in self._pairs.items()}
        gaps: dict[str, list[Parameter]] = {}
        anchor = ""
        for each in self._actual.positional:
            if each.name in taken:
                anchor = taken[each.name]
            else:
                gaps.setdefault(anchor, []).append(each)
        anchor = ""
        for each in self._stub.positional:
            if each.name in self._pairs:
                anchor = each.name
            elif free := gaps.get(anchor):
                fitting = (other for other in free if not self._refused(each.type, other))
                is_unnamed = Kind.POSITIONAL_ONLY in (each.kind, free[0].kind)
                has_choice = not is_unnamed and len(self._stub.positional) < len(
                    self._actual.positional
                )
                match = next(fitting, free[0]) if has_choice else free[0]
                del free[: free.index(match) + 1]
                self._pairs[each.name] = match
        left = [p for p in self._unpaired_stub() if p.kind is Kind.KEYWORD_ONLY]
        right = [p for p in self._unpaired_actual() if p.kind is Kind.KEYWORD_ONLY]
        if len(left) == len(right) == 1 and not self._actual.of_kind(Kind.VAR_KEYWORD):
            if not self._refused(left[0].type, right[0]) and right[0].name[0] != "_":
                self._pairs[left[0].name] = right[0]

    def _unpaired_stub(self) -> list[Parameter]:
        return [each for each in self._stub.parameters if each.name not in self._pairs]

    def _unpaired_actual(self) -> list[Parameter]:
        return [each for each in self._actual.parameters if each not in self._pairs.values()]

    def _of_pairs(self) -> Iterator[Fault]:
        step: Step | None
        for own, actual in self.pairs:
            name = own.name
            refused = self._refused(own.type, actual)
            is_named = not own.kind.stars and Kind.POSITIONAL_ONLY not in (own.kind, actual.kind)
            is_renamed = is_named and name != actual.name
            if refused:
                whole = f"`{own.label}` is `{own.annotation}`"
                step = None if is_renamed else Narrow(name, tuple(refused), actual.type)
                yield Fault("parameter-type", name, whole, f"it is `{shown(actual.type)}`", step)
            if is_renamed:
                # With another type as well, it may be another parameter.
                step = None if refused else Rename(name, actual.name)
                said = f"it is named `{actual.name}`"
                yield Fault("parameter-name", name, f"has a parameter `{name}`", said, step)
            if own.default and actual.is_required:
                said, step = f"`{name}` is optional", SetDefault(name, None)
                yield Fault("parameter-optional", name, said, "it is required", step)
            elif own.is_required and actual.default and self._can_be_optional(actual):
                said, step = f"`{name}` is required", SetDefault(name, actual.default)
                yield Fault("parameter-optional", name, said, "it is optional", step, False)
            elif own.default and actual.default and own.default.contradicts(actual.default):
                said = f"`{name}` defaults to `{own.default.text}`"
                found = f"it defaults to `{actual.default.text}`"
                yield Fault("default-value", name, said, found, SetDefault(name, actual.default))

    def _can_be_optional(self, actual: Parameter) -> bool:
        """A binding may put a default before a required parameter, which no stub can."""
        listed = self._actual.positional
        return actual not in listed or all(p.default for p in listed[listed.index(actual) :])

    def _of_kinds(self) -> Iterator[Fault]:
        kinds = [(own, self._actual_kind(own)) for own in self._stub.parameters]
        wrong = [(own, kind) for own, kind in kinds if kind not in (None, own.kind)]
        for (stated, kind), group in groupby(wrong, lambda each: (each[0].kind, each[1])):
            assert kind is not None
            names = tuple(own.name for own, _ in group)
            listed, verb = ", ".join(f"`{name}`" for name in names), "are" if names[1:] else "is"
            is_unsound = kind is not Kind.POSITIONAL_OR_KEYWORD
            # To open a positional-only parameter to keywords, it must have the right name.
            is_named = is_unsound or all(self._pairs[name].name == name for name in names)
            step = SetKind(names, kind) if is_named else None
            said = f"{listed} {verb} {stated.words}"
            if is_unsound or is_named:
                yield Fault("parameter-kind", ", ".join(names), said, kind.words, step, is_unsound)

    def _actual_kind(self, own: Parameter) -> Kind | None:
        """How the runtime takes the parameter, if at all, also through `*args` or `**kwargs`."""
        if actual := self._pairs.get(own.name):
            # The stub must spell a name such as `__cache` as it is, whatever that implies.
            return own.kind if actual.name == own.name and own.name[:2] == "__" else actual.kind
        if own.kind.stars:
            return None
        by_place = own.is_positional and self._actual.of_kind(Kind.VAR_POSITIONAL)
        by_name = own.kind is not Kind.POSITIONAL_ONLY and self._actual.of_kind(Kind.VAR_KEYWORD)
        if by_place and by_name:
            return own.kind
        return Kind.POSITIONAL_ONLY if by_place else Kind.KEYWORD_ONLY if by_name else None

    def _extras(self) -> Iterator[Fault]:
        for own in self._unpaired_stub():
            # `**kwargs: Unpack[Options]` names keywords without listing them.
            if self._actual_kind(own) is None and "Unpack[" not in (own.annotation or ""):
                said = f"has a parameter `{own.label}`"
                yield Fault("extra-parameter", own.name, said, "has none", Remove(own.name))

    def _missing(self) -> Iterator[Fault]:
        positional = self._actual.positional
        places = [positional.index(actual) for own, actual in self.pairs if _both(own, actual)]
        absorbed = [each for each in self._unpaired_stub() if self._actual_kind(each) is not None]
        keywords = self._stub.of_kind(Kind.VAR_KEYWORD)
        if keywords and "Unpack[" in (keywords.annotation or ""):
            return
        for actual in self._unpaired_actual():
            is_skipped = actual in positional and positional.index(actual) < max(places, default=0)
            is_unsound = actual.is_required or is_skipped
            star = Kind.VAR_POSITIONAL if actual.is_positional else Kind.VAR_KEYWORD
            is_passed_on = self._stub.of_kind(star) and self._actual.of_kind(star)
            if actual.kind.stars:
                if absorbed:
                    continue
            elif not is_unsound and (actual.name.startswith("_") or is_passed_on):
                continue
            found = f"has it{', required' if actual.is_required else ''}"
            found += f", at position {positional.index(actual) + 1}" if is_skipped else ""
            said = f"has no parameter `{actual.label}`"
            yield Fault("missing-parameter", actual.name, said, found, Add(actual), is_unsound)

    def _of_order(self) -> Iterator[Fault]:
        own = [each.name for each, actual in self.pairs if _both(each, actual)]
        actual = [name for name in self.order if name in own]
        if own != actual:
            said, found = (f"the order is `{', '.join(each)}`" for each in (own, actual))
            yield Fault("parameter-order", "", said, found, Reorder())


def _spelt_out(stub: Signature, actual: Signature) -> Signature:
    """`*args` is a usual short form for all that Python passes, as in `__exit__`."""
    rest = stub.of_kind(Kind.VAR_POSITIONAL)
    if rest is None or actual.of_kind(Kind.VAR_POSITIONAL):
        return stub
    others = actual.positional[len(stub.positional) :]
    spelt = (replace(each, name=f"{rest.name}[{i}]", type=UNKNOWN) for i, each in enumerate(others))
    keywords = (each for each in stub.parameters if each.kind > Kind.VAR_POSITIONAL)
    return replace(stub, parameters=(*stub.positional, *spelt, *keywords))


def _both(own: Parameter, actual: Parameter) -> bool:
    return own.is_positional and actual.is_positional
