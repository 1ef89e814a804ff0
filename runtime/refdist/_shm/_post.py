"""Messages between pairs of ranks, for all the groups of the processes that started together.

A sender makes an offer. The receiver matches it with a call, and accepts or refuses; only then does
data flow. So a message that nobody receives takes no room, and holds up no other. Whichever thread
waits for a transfer moves them all, and a lane does so for those in the background.
"""

from __future__ import annotations

import contextlib
import itertools
import marshal
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from .. import _stalls
from .._calls import Transfer
from .._errors import DistError, MismatchError, disagreement
from .._health import Failure
from .._lane import Lane
from .._staging import buffer_for, write
from .._work import Work
from ._membership import Member
from ._monitor import Monitor, Wait

if TYPE_CHECKING:
    from refdist._core import Mailbox

_OFFER, _ACCEPT, _REFUSE, _DATA = range(4)
_MAX_TEXT = 800


class _Offer(NamedTuple):
    sender: int
    number: int
    context: int
    tag: int
    claim: int
    text: bytes


class _Operation:
    """Its `peer`, like every rank in this file, counts among all the processes."""

    def __init__(self, member: Member, transfer: Transfer, work: Work, is_async: bool) -> None:
        self.member, self.transfer, self.work, self.is_async = member, transfer, work, is_async
        self.data = buffer_for(transfer)
        self.peer = None if transfer.peer is None else member.places[transfer.peer]
        self.text = transfer.describe()
        self.number = -1  # Given by the sender.
        self.moved = 0
        self.since = time.monotonic()
        self.error: DistError | None = None

    @property
    def rest(self) -> tuple[int, int]:
        return self.data.data_ptr() + self.moved, self.data.nbytes - self.moved

    @property
    def short_text(self) -> bytes:
        return self.text.encode(errors="backslashreplace")[:_MAX_TEXT]

    def advance(self, count: int) -> bool:
        self.moved += count
        self.since = time.monotonic()
        return self.moved == self.data.nbytes

    def takes(self, offer: _Offer) -> bool:
        is_same = (self.member.context, self.transfer.tag) == (offer.context, offer.tag)
        return is_same and self.peer in (None, offer.sender)

    def mismatch(self, peer: int, text: bytes) -> MismatchError:
        names, member = self.member.names, self.member
        calls = [(names[member.rank], self.text)]
        calls.append((names[member.places.index(peer)], text.decode(errors="replace")))
        return disagreement("a message", calls)

    def wait(self) -> Wait:
        member = self.member
        needed = [] if self.peer is None else [member.places.index(self.peer)]
        # Like Gloo, count from when somebody waits: a receive may be posted very early.
        awaited = self.work._awaited_since if self.is_async else self.since
        timeout = self.transfer.timeout or member.timeout
        clock = max(awaited, self.since) if awaited else float("inf")
        return Wait(member, self.text, needed or member.others, needed, timeout, self.since, clock)

    def finish(self) -> None:
        if self.error or self.transfer.is_send or self.peer is None:
            self.work._finish(self.error, detaches=True)
        else:
            write(self.transfer.data, self.data)
            self.work._finish(source=self.member.places.index(self.peer), detaches=True)


class Post:
    def __init__(self, mailbox: Mailbox, capacity: int, monitor: Monitor) -> None:
        self._mailbox, self._capacity, self._monitor = mailbox, capacity, monitor
        self.lane = Lane()
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._open: dict[_Operation, None] = {}
        self._unmatched: list[_Operation] = []
        self._offers: list[_Offer] = []
        self._matched: dict[tuple[bool, int, int], _Operation] = {}  # By is_send, peer and number.
        self._outbox: defaultdict[int, deque[tuple[int, _Operation]]] = defaultdict(deque)
        self._ended: list[_Operation] = []
        self._background = 0
        self._is_served = False
        self._has_failures = False

    def start(self, member: Member, transfer: Transfer, work: Work, is_async: bool) -> None:
        operation = _Operation(member, transfer, work, is_async)
        with self._lock:
            self._enter(operation)
            needs_lane = is_async and not self._is_served
            self._is_served |= is_async
            self._has_failures |= member.health.failure is not None
        self._mailbox.ring()
        if not is_async:
            self._drive(lambda: operation not in self._open)
        elif needs_lane:
            self.lane.submit(lambda: self._drive(self._is_off_duty))

    def abandon(self, _: Failure) -> None:
        """A group has failed, and its transfers must end."""
        self._has_failures = True
        self._mailbox.ring()

    def _is_off_duty(self) -> bool:
        self._is_served = self._background > 0
        return not self._is_served

    def _enter(self, operation: _Operation) -> None:
        self._open[operation] = None
        self._background += operation.is_async
        if operation.transfer.is_send:
            assert operation.peer is not None
            operation.number = next(self._numbers)
            self._matched[True, operation.peer, operation.number] = operation
            self._outbox[operation.peer].append((_OFFER, operation))
        elif offer := next(filter(operation.takes, self._offers), None):
            self._offers.remove(offer)
            self._answer(operation, offer)
        else:
            self._unmatched.append(operation)

    def _drive(self, is_done: Callable[[], bool]) -> None:
        try:
            while True:
                seen = self._mailbox.bell()
                with self._lock:
                    self._move()
                    ended, self._ended = self._ended, []
                    may_stop = is_done()
                for each in ended:
                    each.finish()
                if may_stop:
                    return
                with contextlib.suppress(DistError):  # That group has failed, as `_move` will see.
                    self._mailbox.wait(seen, self._watch, seen)
        except BaseException as error:  # It may have come halfway through any of the transfers.
            _stalls.end()
            for each in list(self._open):
                each.member.health.fail(error)
            raise

    def _watch(self, seen: int, is_stalled: bool) -> None:
        def waits() -> list[Wait]:
            alike: dict[object, _Operation] = {}  # The oldest stands for the others.
            for each in list(self._open):
                is_awaited = not each.is_async or each.work._awaited_since is not None
                alike.setdefault((each.member, each.peer, each.transfer.is_send, is_awaited), each)
            found = [each.wait() for each in alike.values()]
            return found if self._mailbox.bell() == seen else []

        self._monitor.watch(waits, is_stalled)

    def _move(self) -> None:
        if self._has_failures:
            self._has_failures = False
            for each in list(self._open):
                if failure := each.member.health.failure:
                    each.error = failure.error()
                    self._end(each)
            self._unmatched = [each for each in self._unmatched if each in self._open]
        while message := self._mailbox.peek():
            self._read(message[0], *marshal.loads(message[1]))
        for peer, queue in self._outbox.items():
            while queue and (queue[0][1] not in self._open or self._write(peer, *queue[0])):
                queue.popleft()
        if self._ended:
            self._mailbox.ring()  # Another thread may be waiting for one of them.

    def _read(
        self, sender: int, kind: int, number: int, details: tuple[int, int, int, bytes]
    ) -> None:
        operation = self._matched.get((kind != _DATA, sender, number)) if kind != _OFFER else None
        room = operation.rest if operation and kind == _DATA else (0, 0)
        count = self._mailbox.take(sender, *room)
        if kind == _OFFER:
            offer = _Offer(sender, number, *details)
            if operation := next((each for each in self._unmatched if each.takes(offer)), None):
                self._unmatched.remove(operation)
                self._answer(operation, offer)
            else:
                self._offers.append(offer)
        elif operation and kind == _ACCEPT:
            self._outbox[sender].append((_DATA, operation))
        elif operation and kind == _REFUSE:
            operation.error = operation.mismatch(sender, details[-1])
            self._end(operation)
        elif operation and operation.advance(count):
            self._end(operation)

    def _answer(self, operation: _Operation, offer: _Offer) -> None:
        operation.peer, operation.number = offer.sender, offer.number
        self._matched[False, offer.sender, offer.number] = operation
        if offer.claim != operation.transfer.claim:
            operation.error = operation.mismatch(offer.sender, offer.text)
        self._outbox[offer.sender].append((_REFUSE if operation.error else _ACCEPT, operation))

    def _write(self, peer: int, kind: int, operation: _Operation) -> bool:
        """False while the peer has no room for all of it."""
        if kind == _DATA:
            label = marshal.dumps((kind, operation.number, None))
            while True:
                address, count = operation.rest
                if not self._mailbox.put(peer, label, address, count := min(count, self._capacity)):
                    return False
                if operation.advance(count):
                    break
        else:
            transfer = operation.transfer
            details = (operation.member.context, transfer.tag, transfer.claim, operation.short_text)
            if not self._mailbox.put(peer, marshal.dumps((kind, operation.number, details)), 0, 0):
                return False
        if kind in (_DATA, _REFUSE):
            self._end(operation)
        return True

    def _end(self, operation: _Operation) -> None:
        del self._open[operation]
        if operation.peer is not None:
            self._matched.pop((operation.transfer.is_send, operation.peer, operation.number), None)
        self._background -= operation.is_async
        self._ended.append(operation)
