"""`--from-stubs`, and the conversion of type comments."""


def test_stubs_that_conflict_are_overloaded_or_are_missing(project):
    project.write("pkg/__init__.py", "from ._impl import f as f, g as g\n")
    project.write("pkg/_impl.py", "def f(a: 'list[int]', b: str, c): ...\ndef g(a): ...\n")
    stub = "from typing import List, overload\ndef f(a: List[int], b: int, c: bytes) -> None: ...\n"
    project.write("out/pkg-stubs/__init__.pyi", stub + "@overload\ndef g(a: int) -> int: ...\n" * 2)
    run = project.run("pkg", "--from-stubs=out")
    assert "pkg._impl.f(b) skipped: the source says `str`, and its stub `int`" in run.stdout
    assert "f(a)" not in run.stdout and "overload" in run.stdout
    assert project.read("pkg/_impl.py").startswith(
        "def f(a: 'list[int]', b: str, c: bytes) -> None"
    )
    for folder, text in (("nowhere", "no folder of stubs"), ("pkg", "no stub under")):
        run = project.run("pkg", f"--from-stubs={folder}")
        assert (run.returncode, text in run.stderr) == (2, True)
