"""Put each call of one group through the checks, as it starts and as the program sees it end."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._diagnosis._membership import Member
from .._diagnosis._sites import calling_site
from .._errors import MismatchError
from .._plans._calls import Call
from .._plans._plan import Collective, Message, Plan
from .._settings import is_strict
from . import _nccl_rules, _new_groups, _order, _races
from ._hazards import flag
from ._labels import label_of
from ._ledger import Entry, Ledger
from ._swaps import Swaps

# Outside strict mode, only this many calls of each shape get all the checks.
EXAMINED = 32


class Sanitizer:
    def __init__(self, member: Member, ledger: Ledger) -> None:
        self._member, self._ledger = member, ledger
        self._is_strict = is_strict()
        self.is_for_nccl = True  # Unless the program has asked for Gloo beside its main backend.
        self._thread = threading.get_ident()  # The order of other threads' calls is chance.
        self._examined: weakref.WeakKeyDictionary[Plan, int] = weakref.WeakKeyDictionary()
        self._are_messages_in_order = True
        self._swaps = Swaps()
        self._has_new_groups = False
        self._open: dict[Visit, None] = {}  # The background calls for which nothing has waited.
        self._dropped: deque[Visit] = deque()

    @property
    def _rank(self) -> int:
        return self._member.names[self._member.rank]

    @property
    def has_loose_ends(self) -> bool:
        return bool(self._open) or self._has_new_groups

    def examines(self, plan: Plan) -> bool:
        return self._is_strict or self._examined.get(plan, 0) < EXAMINED

    def note_new_group(self, ranks: Sequence[int]) -> None:
        self._has_new_groups = True
        _new_groups.note(self._ledger, self._rank, ranks)

    def begin(self, call: Call[Any], is_async: bool, earlier: int) -> Visit:
        """`earlier` counts the group's collectives, or its messages that went the same way."""
        while self._dropped:
            self._give_up_on(self._dropped.popleft())
        plan, visit = call.plan, Visit(self, call)
        with torch._C.DisableTorchFunctionSubclass():
            group = self if isinstance(plan, Collective) else None
            _races.check_reuse(call, group)
            if is_examined := self.examines(plan):
                self._examined[plan] = self._examined.get(plan, 0) + 1
                if self.is_for_nccl:
                    _nccl_rules.check(call, self._rank)
            if isinstance(plan, Message):
                self._note_message(visit, earlier)
            elif threading.get_ident() == self._thread:
                self._note_collective(visit, earlier, is_examined)
            if is_async and not call.site.is_torchs:
                visit.flight = _races.Flight(call, self._rank, group, self._is_strict)
                if is_examined:
                    visit.flight.watch_aliases(self._is_strict)
                self._open[visit] = None
        return visit

    def _write(self, visit: Visit, entry: Entry, user: object) -> None:
        visit.entry = self._ledger.write(entry, user)
        visit.turn = self._ledger.turns[entry.queue or 0]

    def _line(self, call: Call[Any]) -> str:
        return f"rank {self._rank}: {call.describe()}{self._member.in_group}"

    def _note_collective(self, visit: Visit, earlier: int, is_examined: bool) -> None:
        call, context = visit.given, self._member.context
        plan, visit.is_compared = call.plan, is_examined
        is_labelled = is_examined and plan.tensors and not call.site.is_torchs
        tensors = (
            [call.originals[each] for each in plan.reads or plan.writes] if is_labelled else []
        )
        key, label = f"{context} {earlier} {plan.signature}", label_of(tensors) if tensors else b""
        self._write(visit, Entry(key, self._line(call), _order.COLLECTIVES, label=label), context)

    def _note_message(self, visit: Visit, earlier: int) -> None:
        """Both ends know a message by how many went the same way before it."""
        call, member = visit.given, self._member
        plan: Message = call.plan
        if plan.peer is None or plan.tag or threading.get_ident() != self._thread:
            self._are_messages_in_order = False
            return
        if self._are_messages_in_order and self.is_for_nccl and not call.site.is_batched:
            ends = (member.rank, plan.peer) if plan.is_send else (plan.peer, member.rank)
            key = f"{member.context} {ends} {earlier}"
            blocks = not plan.is_send or call.tensors[0].nbytes > _order.BUFFER_BYTES
            self._write(visit, Entry(key, self._line(call), member.context, blocks), key)

    def _compare(self, visit: Visit) -> None:
        """The call has ended well, so the others' entries for it are written."""
        entry, ledger, site = visit.entry, self._ledger, visit.given.site
        if entry is None or entry.queue is None:
            return
        with ledger.lock:
            if visit.is_compared:
                members = ledger.histories(self._member.places)
                entries = [each.entries.get(entry.key) for each in members]
                if any(each and each.groups != entry.groups for each in entries):
                    named = dict(zip(self._member.names, members, strict=True))
                    _new_groups.check(ledger, entry.key, site, named)
                if any(each and each.label != entry.label for each in entries):
                    self._swaps.check(visit.given.plan.signature, site, entries)
            # A circle needs a call that another one has overtaken.
            if entry.blocks and visit.turn != ledger.turns[entry.queue]:
                _order.check(entry.key, entry.queue, site, ledger.histories())

    def _give_up_on(self, visit: Visit) -> None:
        if visit.flight:
            with torch._C.DisableTorchFunctionSubclass():
                visit.flight.land(is_checked=False)
        if self._open.pop(visit, True):  # It is torch's own, or a wait for it has timed out.
            return
        call = visit.given
        if isinstance(visit.error, MismatchError):  # The backend raises that.
            return
        code, headline = "never-waited", "nothing has waited for a call"
        advice = "Keep its `Work` and call `wait()`, or make the call blocking."
        if visit.error or not visit.has_ended:
            code, headline, advice = "unmatched-call", *_unmatched(call.plan)
        flag(code, call.site, headline, [self._line(call)], advice)

    def close(self, is_quiet: bool) -> None:
        """After the group's last call has ended."""
        try:
            # In strict mode only the first is reported, and one without a partner says more.
            left = sorted(self._open, key=lambda each: each.has_ended and not each.error)
            for visit in [] if is_quiet else left:
                self._give_up_on(visit)
        finally:
            while self._open:
                if flight := self._open.popitem()[0].flight:
                    flight.land(is_checked=False)
        member, ledger = self._member, self._ledger
        if not is_quiet and len(member.places) == len(member.everyone):
            # Of two ranks that leave, the later sees the entry of the other.
            ledger.write(Entry(key := f"{member.context} end", ""))
            with ledger.lock:
                named = dict(zip(member.names, ledger.histories(member.places), strict=True))
                _new_groups.check(ledger, key, calling_site(), named)


def _unmatched(plan: Collective | Message) -> tuple[str, str]:
    if isinstance(plan, Collective):
        return "not all ranks have started a collective", "Make it on every rank, and wait for it."
    if plan.is_send:
        return "a message was never received", "Receive it on that rank, and wait for the send."
    return (
        "a receive had got no message when its group ended",
        "Post only the receives that a send will match.",
    )


class Visit:
    """One call. In the background it is told what the program does with its `Work`."""

    flight: _races.Flight | None = None
    entry: Entry | None = None
    turn = 0
    is_compared = has_ended = False
    error: BaseException | None = None

    def __init__(self, sanitizer: Sanitizer, given: Call[Any]) -> None:
        self._sanitizer, self.given = sanitizer, given

    @property
    def call(self) -> Call[Any]:
        """What the backend is to run."""
        return self.flight.call if self.flight else self.given

    def started(self, block: Callable[[], object]) -> None:
        if self.flight:
            self.flight.block = block

    def ended(self, error: BaseException | None) -> None:
        self.has_ended, self.error = True, error

    def awaited(self) -> None:
        self._sanitizer._open.pop(self, None)

    def seen(self) -> None:
        self.awaited()
        if self.flight:
            with torch._C.DisableTorchFunctionSubclass():
                self.flight.land(is_checked=self.error is None)
        if self.error is None:
            self._sanitizer._compare(self)

    def dropped(self) -> None:
        """This runs in a finaliser, from which nothing can be raised."""
        self._sanitizer._dropped.append(self)
