"""Run a function again during backward, in place of keeping its intermediates."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypedDict, TypeVar

import torch
from torch import Tensor
from torch.utils import _pytree as pytree
from torch.utils.checkpoint import checkpoint

from .._arguments import integer
from . import _checks as check
from . import _scope
from ._random import Snapshot

Result = TypeVar("Result")
Function = Callable[..., Any]
# From a call's tensors: what to keep in their place, and how to get them back from that.
Storage = Callable[
    [list[Tensor]], tuple[list[Tensor], Callable[[Sequence[Tensor]], Sequence[Tensor]]]
]


class SequentialContext(TypedDict, total=False):
    segments: int
    preserve_rng_state: bool


class _Frame:
    """A nest of containers with its tensors taken out."""

    def __init__(self, value: object, tensors: list[Tensor]) -> None:
        leaves, self._layout = pytree.tree_flatten(value)
        self._places = [i for i, each in enumerate(leaves) if isinstance(each, Tensor)]
        tensors += (leaves[i] for i in self._places)
        self._leaves = [None if isinstance(each, Tensor) else each for each in leaves]

    def filled(self, tensors: Iterable[Tensor]) -> Any:
        leaves = list(self._leaves)
        for place, tensor in zip(self._places, tensors, strict=False):
            leaves[place] = tensor
        return pytree.tree_unflatten(leaves, self._layout)


def checkpointed(
    function: Function,
    call: tuple[tuple[object, ...], dict[str, object]],
    preserves_rng: bool = True,
    is_reentrant: bool = False,
    storage: Storage | None = None,
) -> Any:
    """torch replays its own generators and autocast. The rest of the state is replayed here."""
    if not callable(function):
        raise TypeError(f"`function` must be callable, not {function!r}")
    if not torch.is_grad_enabled():
        return function(*call[0], **call[1])
    tensors: list[Tensor] = []
    frame, scopes = _Frame(call, tensors), _scope.position()
    snapshot = Snapshot() if preserves_rng else None
    kept, restore = storage(tensors) if storage else (tensors, list)
    first = [call]  # The first run gets the caller's own objects, which are then let go.

    def run(*saved: Tensor) -> Any:
        if first:
            args, kwargs = first.pop()
            return function(*args, **kwargs)
        args, kwargs = frame.filled(restore(saved))
        with _scope.back_at(scopes), snapshot.replayed() if snapshot else contextlib.nullcontext():
            return function(*args, **kwargs)

    if is_reentrant:
        return _reentrant(run, kept, preserves_rng)
    return checkpoint(run, *kept, use_reentrant=False, preserve_rng_state=preserves_rng)


def _reentrant(run: Function, kept: list[Tensor], preserves_rng: bool) -> Any:
    """torch's reentrant form sees only flat tensors, and needs a gradient both in and out."""
    frames: list[_Frame] = []

    def flat(anchor: Tensor, *saved: Tensor) -> tuple[Tensor, ...]:
        outputs: list[Tensor] = []
        frames[:] = [_Frame(run(*saved), outputs)]
        return (*outputs, anchor.clone())

    anchor = torch.zeros((), requires_grad=True, device="cpu")
    outputs = checkpoint(flat, anchor, *kept, use_reentrant=True, preserve_rng_state=preserves_rng)
    return frames.pop().filled(outputs or ())


def recompute(
    function: Callable[..., Result],
    /,
    *args: object,
    preserve_rng_state: bool = True,
    use_reentrant: bool = False,
    **kwargs: object,
) -> Result:
    """`function(*args, **kwargs)`, keeping only its inputs for backward.

    The second run sees the same autocast state, and with `preserve_rng_state` the same random
    numbers from torch, Python, NumPy and the tracker.
    """
    preserves_rng = check.flag(preserve_rng_state, "preserve_rng_state")
    is_reentrant = check.flag(use_reentrant, "use_reentrant")
    result: Result = checkpointed(function, (args, kwargs), preserves_rng, is_reentrant)
    return result


def recompute_sequential(
    ctx: SequentialContext,
    functions: torch.nn.Sequential | Sequence[Function],
    /,
    *args: object,
    **kwargs: object,
) -> Any:
    """Chain `functions`, and recompute all of `ctx["segments"]` equal segments but the last.

    The first function gets the arguments, and each other the result before it as its one argument.
    """
    check.context(ctx, "segments", "preserve_rng_state")
    chain: list[Any] = list(functions) if isinstance(functions, Iterable) else []
    if not chain or not all(map(callable, chain)):
        raise TypeError("`functions` must be a Sequential or a sequence of one or more callables")
    segments = integer(ctx.get("segments", 1), 'ctx["segments"]')
    if not 1 <= segments <= len(chain):
        raise ValueError(f'`ctx["segments"]` must be from 1 to {len(chain)}, not {segments}')
    preserves_rng = check.flag(ctx.get("preserve_rng_state", True), 'ctx["preserve_rng_state"]')
    length = len(chain) // segments
    for start in range(0, last := length * (segments - 1), length):
        segment = functools.partial(_chained, chain[start : start + length])
        args, kwargs = (checkpointed(segment, (args, kwargs), preserves_rng),), {}
    return _chained(chain[last:], *args, **kwargs)


def _chained(functions: Sequence[Function], /, *args: object, **kwargs: object) -> Any:
    result = functions[0](*args, **kwargs)
    for function in functions[1:]:
        result = function(result)
    return result
