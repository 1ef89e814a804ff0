"""Find a program that uses the tensors of a background call before it has waited for that.

In strict mode the call runs on copies. Its outputs hold poison until the wait, so that a read
which no check sees gives NaN every time, and not just on a slow day.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

from torch import Tensor

from .._arguments import has_storage
from .._diagnosis._sites import calling_site
from .._plans._calls import Call
from .._plans._plan import Collective
from . import _memory as memory
from . import _tripwire as tripwire
from ._aliases import aliases, private_alias
from ._hazards import flag, is_ignored
from ._stretches import Stretch, stretch_of

_ADVICE = {
    "write-before-wait": "Call `wait()` first, or give the call a clone of the tensor.",
    "read-before-wait": "Call `wait()` first. Until then, the tensor holds no result.",
}


def _outputs(call: Call[Any]) -> Collection[int]:
    plan = call.plan
    return plan.writes if isinstance(plan, Collective) else () if plan.is_send else (0,)


class _Watcher:
    def __init__(self, flight: Flight, stretch: Stretch) -> None:
        self._flight, self.stretch = flight, stretch
        tripwire.enrol(self)

    def used(self, stretch: Stretch, is_write: bool) -> None:
        if is_write or not self._flight.leaves_alone(stretch):
            self._flight.report(is_write, f"at {calling_site()}")


class Flight:
    """A background call's tensors, until the program learns of its end. `call` is what to run."""

    def __init__(self, given: Call[Any], rank: int, group: object, is_strict: bool) -> None:
        self._given, self._rank, self.group = given, rank, group
        self.block: Callable[[], object] = lambda: None  # Until the call has ended.
        self._is_reported = self._has_landed = False
        self._stretches, self._outputs = [*map(stretch_of, given.tensors)], _outputs(given)
        self._versions = [*map(tripwire.version_of, given.tensors)]
        self._kept = self._own_parts()
        self._tensors = [*map(private_alias, given.tensors)]
        self._is_held = is_strict and self._can_hold()
        self.call = Call(given.plan, self._hold() if self._is_held else self._tensors, given)
        with _lock:
            for stretch in self._stretches:
                _flights[stretch.storage][self] = None
        # An input keeps its class, since the program may go on to use it in every way but one.
        self._watchers = [_Watcher(self, self._stretches[each]) for each in self._outputs]
        for position, watcher in zip(self._outputs, self._watchers, strict=True):
            tensor = given.originals[position]
            for each in (tensor, tensor._base) if tensor.numel() else ():
                if each is not None:
                    tripwire.watch(each, watcher)

    def watch_aliases(self, is_strict: bool) -> None:
        if is_strict:
            tripwire.follow_assignments()
        given, known = self._given, defaultdict[int, list[Tensor]](list)
        forms = zip(self._stretches, self._tensors, given.tensors, given.originals, strict=True)
        for stretch, *tensors in forms:
            known[stretch.storage] += tensors
        watchers = defaultdict[int, list[_Watcher]](list)
        for watcher in self._watchers:
            watchers[watcher.stretch.storage].append(watcher)
        # An input may lie in an output, as that of a gather in place does.
        found = [each for i, each in enumerate(given.originals) if i not in self._outputs]
        for storage in filter(None, watchers):
            found += aliases(known[storage], given.site, is_strict)
        for alias in found:
            stretch = stretch_of(alias)
            for watcher in watchers[stretch.storage]:
                if watcher.stretch.overlaps(stretch):
                    tripwire.watch(alias, watcher)

    def _own_parts(self) -> list[int]:
        """The input of a gather in place, which lies where it is to go, and so stays as it is."""
        plan, stretches = self._given.plan, self._stretches
        if not isinstance(plan, Collective) or "gather" not in plan.kind:
            return []
        inputs = (each for each in plan.reads if each not in self._outputs)
        return [i for i in inputs if any(stretches[o].holds(stretches[i]) for o in self._outputs)]

    def leaves_alone(self, stretch: Stretch) -> bool:
        return any(self._stretches[each].holds(stretch) for each in self._kept)

    def _can_hold(self) -> bool:
        is_lazy = any(each.is_conj() or each.is_neg() for each in self._tensors)
        is_dense = all(each.is_dense for each in self._stretches)
        return is_dense and not is_lazy and not any(map(is_ignored, _ADVICE))

    def _hold(self) -> list[Tensor]:
        copies = [memory.copy_of(each) for each in self._tensors]
        for position in self._outputs:
            memory.poison(self._tensors[position])
        for position in self._kept:
            memory.copy(self._tensors[position], copies[position])
        return copies

    def report(self, is_write: bool, where: str) -> None:
        if not self._is_reported:
            self._is_reported = True
            code = "write-before-wait" if is_write else "read-before-wait"
            use = "a tensor was written" if is_write else "a result was read"
            lines = [f"rank {self._rank}: {self._given.describe()}", f"{use} {where}"]
            flag(code, calling_site(), f"{use} before wait()", lines, _ADVICE[code])

    def land(self, is_checked: bool = True, end: str = "its wait") -> None:
        """The call has ended, and its results may now be seen."""
        with _lock:
            if self._has_landed:
                return
            self._has_landed = True
            for storage in {each.storage for each in self._stretches}:
                del _flights[storage][self]
                if not _flights[storage]:
                    del _flights[storage]
        while self._watchers:
            tripwire.release(self._watchers.pop())
        is_freed = not all(map(has_storage, self._tensors))
        places = range(len(self._tensors))
        is_written = is_checked and (is_freed or any(map(self._was_written, places)))
        for position in places if self._is_held and not is_freed else ():
            if position in self._outputs:
                memory.copy(self._tensors[position], self.call.tensors[position])
            if is_checked:
                memory.give_back(self.call.tensors[position])
        if is_written:
            self.report(True, f"between that call and {end} at {calling_site()}")

    def _was_written(self, position: int) -> bool:
        tensor, stretch = self._tensors[position], self._stretches[position]
        given, is_output = self._given.originals[position], position in self._outputs
        # An autograd function's `mark_dirty` counts the collective's own write.
        is_counted = stretch.is_whole and not (is_output and given.grad_fn)
        if is_counted and tripwire.version_of(given) != self._versions[position]:
            return given.data_ptr() == stretch.start  # Or it has been given other memory.
        if not self._is_held or not tensor.numel():
            return False
        if is_output:
            is_spared = any(stretch.overlaps(self._stretches[each]) for each in self._kept)
            return not is_spared and not memory.is_poisoned(tensor)
        is_poisoned = any(self._stretches[each].overlaps(stretch) for each in self._outputs)
        if is_poisoned and position not in self._kept:
            return False
        return not memory.are_equal(tensor, self.call.tensors[position])

    def collides(self, stretch: Stretch, is_output: bool) -> bool:
        for position, own in enumerate(self._stretches):
            if own.overlaps(stretch) and (is_output or position in self._outputs):
                return True
        return False


_flights: defaultdict[int, dict[Flight, None]] = defaultdict(dict)  # By storage, oldest first.
_lock = threading.RLock()


def check_reuse(call: Call[Any], group: object) -> None:
    """Before a call, whose tensors may be those of an earlier one.

    `group` is None for a message. NCCL keeps the collectives of one group in order.
    """
    for position, tensor in enumerate(call.tensors) if _flights else ():
        stretch, is_output = stretch_of(tensor), position in _outputs(call)
        for flight in list(_flights.get(stretch.storage, ())):
            if not flight.collides(stretch, is_output):
                continue
            if group is None or flight.group is not group:
                flight.report(is_output, f"by {call.describe()}")
            else:
                if flight._is_held:
                    flight.block()
                flight.land(end="another on the same tensor")
