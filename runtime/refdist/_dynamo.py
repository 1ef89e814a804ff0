"""Keep `torch.compile` out of the code that talks to other ranks. It breaks its graph there.

`torch.compiler.disable` would import the compiler, which takes seconds, and slow down each call.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

import torch

Target = TypeVar("Target")

_frames: Any = torch._C._dynamo.eval_frame  # pyright: ignore[reportAttributeAccessIssue]
_SKIP = _frames._FrameExecStrategy(_frames._FrameAction.SKIP, _frames._FrameAction.SKIP)


def uncompiled(target: Target) -> Target:
    """For a function, or for all those that a class or a module defines."""
    if isinstance(target, FunctionType):
        vars(target)["_torchdynamo_disable"] = True
        return only_inlined(target)
    home = getattr(target, "__module__", None) or vars(target)["__name__"]
    for each in vars(target).values():
        if isinstance(each, FunctionType) and each.__module__ == home:
            uncompiled(each)
    return target


def only_inlined(function: Target) -> Target:
    """The compiler traces it as a part of its caller, and never by itself."""
    assert isinstance(function, FunctionType)
    _frames.set_code_exec_strategy(function.__code__, _SKIP)
    return function


def way_around_break(prepare: Callable[[], None]) -> Callable[[], None]:
    """A function to call in traced code, just before a break in the graph.

    If the break would be an error, as with `fullgraph`, it calls `prepare` and restarts the trace.
    """

    def avoid_break() -> None:
        converter = importlib.import_module("torch._dynamo.symbolic_convert")
        tracer = converter.InstructionTranslator.current_tx()
        if tracer.one_graph or tracer.error_on_graph_break:
            prepare()
            raise converter.exc.UnspecializeRestartAnalysis

    vars(avoid_break)["_dynamo_marked_constant"] = True  # So the compiler runs it.
    return avoid_break
