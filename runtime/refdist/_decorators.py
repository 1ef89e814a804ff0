"""Make a plain decorator keep what it decorates recognisable."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
Before = TypeVar("Before")
After = TypeVar("After")
Function = Callable[..., Any]
_CHANGE_THE_KIND: tuple[object, ...] = (contextlib.contextmanager, contextlib.asynccontextmanager)


def wrap_decorator(
    decorator: Callable[[Callable[P, Before]], Callable[P, After]],
) -> Callable[[Callable[P, Before]], Callable[P, After]]:
    """The same decorator, whose result keeps the function's name, docstring, attributes and
    signature, and stays a coroutine or generator function. `decorator` runs once for each function.
    """
    if not callable(decorator):
        raise TypeError(f"`decorator` must be callable, not {decorator!r}")

    @functools.wraps(decorator)
    def decorate(function: Callable[P, Before]) -> Callable[P, After]:
        if isinstance(function, staticmethod | classmethod):
            kind: Any = type(function)
            return kind(decorate(function.__func__))  # type: ignore[no-any-return]
        inner: Function = decorator(function)
        if not callable(inner):
            raise TypeError(f"`decorator` must return a callable, not {inner!r}")
        if inner is function:
            return inner
        adapter = next((make for test, make in _KINDS if test(function) and not test(inner)), None)
        binds = hasattr(inner, "__get__") and not isinstance(inner, functools.partial)
        if decorator in _CHANGE_THE_KIND or (binds and not adapter):
            return functools.update_wrapper(inner, function)
        outer = (adapter or _as_function)(inner)
        outer.__dict__ = getattr(inner, "__dict__", {})  # Shared, for a counter such as `calls`.
        return functools.update_wrapper(outer, function)

    return decorate


def _as_function(inner: Function) -> Function:
    return lambda *args, **kwargs: inner(*args, **kwargs)


def _as_coroutine(inner: Function) -> Function:
    async def outer(*args: object, **kwargs: object) -> object:
        result = inner(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    return outer


def _as_generator(inner: Function) -> Function:
    def outer(*args: object, **kwargs: object) -> Generator[object, object, object]:
        result = inner(*args, **kwargs)
        return None if result is None else (yield from result)

    return outer


def _as_async_generator(inner: Function) -> Function:
    async def outer(*args: object, **kwargs: object) -> AsyncGenerator[object, object]:
        if (source := inner(*args, **kwargs)) is None:
            return
        step = anext(source)
        while True:
            try:
                value = await step
            except StopAsyncIteration:
                return
            try:
                sent = yield value
            except GeneratorExit:
                await source.aclose()
                raise
            except BaseException as error:
                step = source.athrow(error)
            else:
                step = anext(source) if sent is None else source.asend(sent)

    return outer


_KINDS: tuple[tuple[Callable[[object], bool], Callable[[Function], Function]], ...] = (
    (inspect.iscoroutinefunction, _as_coroutine),
    (inspect.isgeneratorfunction, _as_generator),
    (inspect.isasyncgenfunction, _as_async_generator),
)
