"""`wrap_decorator`."""

import asyncio
import contextlib
import functools
import inspect

import pytest

import refdist

decorated, called = [], []


@refdist.wrap_decorator
def logged(function):
    decorated.append(function)

    def __impl__(*args, **kwargs):
        called.append(args)
        return function(*args, **kwargs)

    return __impl__


def test_the_function_stays_recognisable_and_is_decorated_once():
    def add(a: int, b=2) -> int:
        """Adds."""
        return a + b

    add.note = "kept"
    wrapped = logged(add)
    assert (wrapped(1), wrapped(1, b=3), called[-1], decorated.count(add)) == (3, 4, (1,), 1)
    assert (wrapped.__name__, wrapped.__doc__, wrapped.note) == ("add", "Adds.", "kept")
    assert wrapped.__wrapped__ is add
    assert inspect.signature(wrapped) == inspect.signature(add)
    assert logged.__name__ == "logged"


def test_a_generator_stays_one():
    @logged
    def echo():
        return (yield (yield 1))

    steps = echo()
    assert inspect.isgeneratorfunction(echo)
    assert (next(steps), steps.send(2)) == (1, 2)
    with pytest.raises(StopIteration, match="3"):
        steps.send(3)


def test_coroutines_and_async_generators_stay_so():
    closed = []

    @logged
    async def stream():
        try:
            yield (yield 1)
        except KeyError:
            yield "caught"
        finally:
            closed.append(True)

    @logged
    async def main():
        steps = stream()
        found = [await anext(steps), await steps.asend(2), await steps.athrow(KeyError())]
        await steps.aclose()
        return found, len(closed), [each async for each in stream()]

    assert inspect.isasyncgenfunction(stream) and inspect.iscoroutinefunction(main)
    assert asyncio.run(main()) == ([1, 2, "caught"], 1, [1, None])


def test_a_callable_object_becomes_a_method():
    class Point:
        @refdist.wrap_decorator(functools.partial)
        def itself(self):
            return self

    assert isinstance(Point().itself(), Point)


def test_the_runtimes_own_guard():
    assert "ranks" in inspect.signature(refdist.new_group).parameters
    with pytest.raises(refdist.DistError, match="new_group needs the default group"):
        refdist.new_group()
    with pytest.raises(TypeError, match="`decorator`"):
        refdist.wrap_decorator(None)


def test_standard_decorators_keep_working():
    class Holder:
        @logged
        @staticmethod
        def double(x):
            return 2 * x

    with refdist.wrap_decorator(contextlib.contextmanager)(lambda: (yield 1))() as value:
        assert Holder().double(value) == 2
    assert refdist.wrap_decorator(functools.cache)(abs).cache_info().hits == 0
