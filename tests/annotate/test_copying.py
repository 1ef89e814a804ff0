"""`--from-stubs`, and the conversion of type comments."""

import sys

import pytest


def test_stubs_that_conflict_are_overloaded_or_are_missing(project):
    project.write("pkg/__init__.py", "from ._impl import f as f, g as g\n")
    project.write("pkg/_impl.py", "def f(a: 'list[int]', b: str, c): ...\ndef g(a): ...\n")
    stub = "from typing import List, overload\ndef f(a: List[int], b: int, c: bytes) -> None: ...\n"
    project.write("out/pkg-stubs/__init__.pyi", stub + "@overload\ndef g(a: int) -> int: ...\n" * 2)
    run = project.run("pkg", "--from-stubs=out")
    assert "pkg._impl.f(b) skipped: the source says `str`, and its stub `int`" in run.stdout
    assert "f(a)" not in run.stdout and "overload" in run.stdout
    assert "def f(a: 'list[int]', b: str, c: bytes) -> None" in project.read("pkg/_impl.py")
    assert project.read("pkg/_impl.py").count("@overload") == 2
    for folder, text in (("nowhere", "no folder of stubs"), ("pkg", "no stub under")):
        run = project.run("pkg", f"--from-stubs={folder}")
        assert (run.returncode, text in run.stderr) == (2, True)


def outcomes(report):
    assert report["errors"] == []
    found = {}
    for each in (*report["edits"], *report["skips"]):
        place = each["symbol"].removeprefix("m.") + f"({each.get('parameter') or ''})"
        found.setdefault(place, []).append(each.get("annotation") or f"skip: {each['code']}")
    return found


def test_each_type_goes_to_the_place_that_it_describes(project):
    project.write(
        "m.py",
        """
        import sys
        from contextlib import contextmanager
        from typing import Generic, Iterator, Literal, TypeVar

        V = TypeVar("V")

        if sys.version_info >= (3, 12):
            def version(x): ...
        elif sys.platform == "win32":
            def version(x): ...
        else:
            def version(x): ...
        def varies(x, y): ...

        def listed(fn):
            def wrapper(*args):
                return list(fn(*args))
            return wrapper
        def logged(fn):
            def wrapper(*args):
                print(args)
                return fn(*args)
            return wrapper
        @listed
        def changed(x):
            yield 1
        @logged
        def kept(x): ...
        @contextmanager
        def managed():
            yield 1
        @contextmanager
        def typed() -> Iterator[int]:
            yield 1

        class A(Generic[V]):
            @classmethod
            def made(cls, x): ...
            @property
            def p(self): ...
            @p.setter
            def p(self, v): ...

        def old(x): ...
        new = old
        def renamed(a, **rest): ...
        def unsaid(x): ...
        def cased(x: Literal["A"]): ...
        """,
    )
    project.write(
        "stubs/m.pyi",
        """
        import sys
        from _typeshed import Incomplete
        from contextlib import AbstractContextManager
        from typing import Generic, Literal, TypeVar

        _T = TypeVar("_T")

        if sys.version_info >= (3, 12):
            def version(x: int): ...
            def varies(x: int, y: int): ...
        else:
            def varies(x: str, y: int): ...
            if sys.platform != "win32":
                def version(x: bytes): ...
            else:
                def version(x: str): ...

        def changed(x: int) -> list[int]: ...
        def kept(x: int): ...
        def managed() -> AbstractContextManager[float]: ...
        def typed() -> AbstractContextManager[int]: ...

        class A(Generic[_T]):
            @staticmethod
            def made(y: int, /) -> _T: ...
            @property
            def p(self): ...
            @p.setter
            def p(self, value: int): ...

        def new(x: str): ...
        def old(x: int): ...
        def renamed(b: int, *, c: int, **rest: str): ...
        def unsaid(x: Incomplete | None): ...
        def cased(x: Literal["a"]): ...
        """,
    )
    expected = {
        "version(x)": ["int", "str", "bytes"],
        "varies(x)": ["skip: overload"],
        "varies(y)": ["int"],
        "changed(x)": ["skip: stub-conflict"],
        "changed()": ["skip: stub-conflict"],
        "kept(x)": ["int"],
        "managed()": ["Generator[float, None, None]"],
        "typed()": None,
        "A.made(cls)": None,
        "A.made(x)": ["int"],
        "A.made()": ["V"],
        "A.p(v)": ["int"],
        "old(x)": ["int"],
        "renamed(a)": ["skip: stub-conflict"],
        "renamed(rest)": ["skip: stub-conflict"],
        "unsaid(x)": ["skip: no-evidence"],
        "cased(x)": ["skip: stub-conflict"],
    }
    found = outcomes(project.report("--from-stubs=stubs", "--engine=syntax"))
    assert {place: found.get(place) for place in expected} == expected


def test_a_comment_that_stays_says_why(project):
    reasons = {
        "(a, b)": ("(int) -> None", "it has 1 type for 2 parameters"),
        "(a)": ("(Nope) -> None", "`Nope` is not defined"),
        "(a: int)": ("(int) -> None", "the signature has annotations too"),
        "()": ("int", "`int` is not of the form `(types) -> type`"),
    }
    text = (f"def f{head}:\n    # type: {said}\n    pass\n" for head, (said, _) in reasons.items())
    project.write("m.py", "".join(text))
    skips = project.report("--params", "--engine=syntax")["skips"]
    messages = [each["message"].partition(": ")[2] for each in skips if not each.get("parameter")]
    assert messages == [reason for _, reason in reasons.values()]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the stub needs Python 3.12 to parse")
def test_a_type_statement_becomes_an_alias_and_type_parameters_are_refused(project):
    project.write("m.py", "def f(a, b, c): ...\n")
    stub = "type A = int\ntype B[T] = list[T]\ndef f[T](a: A, b: B[int], c: T) -> None: ...\n"
    project.write("stubs/m.pyi", stub)
    skips = project.report("--from-stubs=stubs", "--engine=syntax")["skips"]
    assert ["`[T]` type parameter" in each["message"] for each in skips] == [True, True]
    assert "A: TypeAlias = int" in project.read("m.py")
