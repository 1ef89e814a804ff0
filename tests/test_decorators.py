"""Annotated decorators before the real type checkers."""

import pytest

DECORATORS = """
import functools
from typing import TypeVar

Result = TypeVar("Result")

def plain(func):
    def __impl__(*args, **kwargs):
        return func(*args, **kwargs)
    return __impl__

def retried(times=2):
    def decorate(func):
        @functools.wraps(func)
        def wrapper(*args, **kwargs):
            for _ in range(times):
                try:
                    result = func(*args, **kwargs)
                    return result
                except OSError:
                    pass
            return None
        return wrapper
    return decorate

def awaited(func):
    @functools.wraps(func)
    async def wrapper(*args, **kwargs):
        return await func(*args, **kwargs)
    return wrapper

def method(func):
    def wrapper(self, /, *args, **kwargs):
        return func(self, *args, **kwargs)
    return wrapper
"""
DECORATED = """
from typing import assert_type
from decorators import awaited, method, plain, retried

@plain
def a(x: int) -> str: return ""
@retried(3)
def b(x: int) -> str: return ""
@awaited
async def c(x: int) -> str: return ""
class D:
    @method
    def d(self, x: int) -> str: return ""

async def use() -> None:
    assert_type(a(1), str)
    assert_type(b(x=1), str | None)
    assert_type(await c(1), str)
    assert_type(D().d(1), str)
    a("1")  # type: ignore[arg-type]
    b()  # type: ignore[call-arg]
    await c("1")  # type: ignore[arg-type]
    D().d("1")  # type: ignore[arg-type]
"""


@pytest.mark.parametrize("version", ["3.8", "3.11"])
def test_strict_mypy_sees_through_annotated_decorators(project, version):
    project.write("decorators.py", DECORATORS)
    project.annotations("--params", f"--target-version={version}")
    assert "Callable[_P, Result]" in project.read("decorators.py")
    project.write("use.py", DECORATED)
    project.python("import use; assert use.b(1) == use.D().d(1) == ''")
    output = project.check_types("mypy", "--strict", ".")
    assert "Success" in output, output + project.read("decorators.py")
