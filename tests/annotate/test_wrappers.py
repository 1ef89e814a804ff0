"""Annotated decorators before the real type checkers."""

import textwrap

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
@pytest.mark.slow
def test_strict_mypy_sees_through_annotated_decorators(project, version):
    project.write("decorators.py", DECORATORS)
    project.annotations("--params", f"--target-version={version}")
    assert "Callable[_P, Result]" in project.read("decorators.py")
    project.write("use.py", DECORATED)
    project.python("import use; assert use.b(1) == use.D().d(1) == ''")
    output = project.check_types("mypy", "--strict", ".")
    assert "Success" in output, output + project.read("decorators.py")


PRELUDE = """
import contextlib, functools, inspect, logging, threading, warnings
from typing import Any, Callable, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
LOCK = threading.Lock()

def inject(given): given["db"] = 1
def show(given): print(sorted(given))

class Quiet:
    def __enter__(self): pass
    def __exit__(self, *error): return True

class Loud:
    def __enter__(self): pass
    def __exit__(self, *error): print(error)

def safe_manager(f): return contextlib.contextmanager(f)

@safe_manager
def guard():
    try: yield
    finally: print()

@safe_manager
def forgiving():
    try: yield
    except OSError: pass
"""
SAME, OPTIONAL = "Callable[P, R]", "Callable[P, R | None]"
# A wrapper's body, with CALL for the call, and what its decorator gives.
BODIES = {
    "inject(kwargs); return CALL": None,
    "inject(given=kwargs); return CALL": None,
    "unknown(args, kwargs); return CALL": None,
    "kw = kwargs; kw['extra'] = 1; return CALL": None,
    "kw = kwargs; kw |= {'extra': 1}; return CALL": None,
    "dict.update(kwargs, extra=1); return CALL": None,
    "show(kwargs); return CALL": SAME,
    "log.debug('%s', (args, kwargs)); print(f'{kwargs}', len(kwargs)); return CALL": SAME,
    "r = CALL; unknown(kwargs); s = r; return s": SAME,
    "with LOCK: return CALL": SAME,
    "with unknown.lock, warnings.catch_warnings(): return CALL": SAME,
    "with guard(), Loud(): return CALL": SAME,
    "with contextlib.suppress(OSError): return CALL": OPTIONAL,
    "with Quiet(): return CALL": OPTIONAL,
    "with forgiving(): return CALL": OPTIONAL,
    "r = CALL; r.headers['x'] = 1; return r": None,
    "f.calls += 1; return CALL": None,
    "global last; last = CALL; return last": None,
}
FORMS = """
def either(f):
    async def waiting(*args, **kwargs): return await f(*args, **kwargs)
    def plain(*args, **kwargs): return f(*args, **kwargs)
    return waiting if inspect.iscoroutinefunction(f) else plain

def by_flag(f):
    async def waiting(*args, **kwargs): return await f(*args, **kwargs)
    def plain(*args, **kwargs): return f(*args, **kwargs)
    return waiting if LOCK.locked() else plain

def begun(f: Callable[P, R], label):
    def w(*args, **kwargs): return f(*args, **kwargs)
    return w

def updated(f):
    def w(*args, **kwargs): return f(*args, **kwargs) if LOCK.locked() else None
    return functools.update_wrapper(w, f)

def peeking(f):
    def w(*args, **kwargs): return f(*args, **kwargs) if args[0].is_open else None
    return w

def positional(f):
    def w(*args): return f(*args)
    return w

def agreeing(times: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    def decorate(f):
        def w(*args: Any, **kwargs: Any) -> Any: return f(*args, **kwargs)
        return w
    return decorate

def contradicting(times: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    def decorate(f):
        def w(*args, **kwargs): return f(*args, **kwargs) if times else None
        return w
    return decorate
"""


def test_only_wrappers_that_pass_everything_through_are_typed(project):
    template = """
        def d{}(f):
            def w(*args, **kwargs):
                {}
            return w
    """
    bodies = (each.replace("CALL", "f(*args, **kwargs)") for each in BODIES)
    made = (textwrap.dedent(template).format(*each) for each in enumerate(bodies))
    project.write("m.py", PRELUDE + "".join(made) + FORMS)
    edits = project.report("--params", "--engine=syntax")["edits"]
    found = {
        (each["symbol"].removeprefix("m."), each.get("parameter")): each["annotation"]
        for each in edits
        if each["code"] == "decorator"
    }
    assert {body: found.get((f"d{n}", None)) for n, body in enumerate(BODIES)} == BODIES
    forms = {k[0]: v for k, v in found.items() if k[1] is None and not k[0].startswith("d")}
    assert forms == {
        "either": SAME,
        "either.plain": "R",
        "begun": SAME,
        "begun.w": "R",
        "updated": OPTIONAL,
        "updated.w": "R | None",
        "peeking": OPTIONAL,
        "agreeing.decorate": SAME,
    }


@pytest.mark.slow
def test_verify_keeps_a_signature_when_only_the_wrapper_is_rejected(project):
    project.write(
        "m.py",
        """
        def forgiving(f):
            def w(*args, **kwargs):
                try:
                    return f(*args, **kwargs)
                except OSError:
                    pass
            return w
        """,
    )
    project.report("--params", "--engine=syntax", "--verify=mypy")
    text = project.read("m.py")
    assert "def forgiving(f: Callable[_P, _R]) -> Callable[_P, _R | None]:" in text
    assert "-> _R | None:" not in text
    project.python("import m")
