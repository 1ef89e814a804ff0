"""The codemod, under libcst's own runners, writes the bytes that the command writes."""

import shutil
import subprocess
import sys

import libcst
import pytest
from libcst.codemod import CodemodContext, TransformFailure, TransformSkip, transform_module

from truestub.codemod import AnnotateCommand

FILES = {
    "pkg/__init__.py": "",
    "pkg/base.py": "class Shape:\n    def area(self, scale=1):\n        return 0\n\n\n"
    "def make():\n    return Shape()\n",
    "pkg/more.py": "from pkg.base import Shape, make\n\n\nclass Disc(Shape):\n"
    "    def area(self, scale=1):\n        return 3.14\n\n\n"
    "def areas():\n    yield round(make().area(), 1)\n",
    "pkg/dos.py": b"# coding: latin-1\r\ndef f():\r\n    return '\xe9'\r\n",
    "pkg/marked.py": b"\xef\xbb\xbfdef f():\n\treturn 1",
    "pkg/vendored.py": "def f():\n    return 1\n",
    "pyproject.toml": '[project]\nrequires-python = ">=3.11"\n'
    '[tool.truestub]\nexclude = ["vendored.py"]\n',
}


@pytest.fixture
def shapes(project, monkeypatch):
    for name, text in FILES.items():
        project.write(name, text)
    monkeypatch.chdir(project.root)
    return project


def contents(root):
    return {name: (root / name).read_bytes() for name in FILES}


def by_the_command(project, tmp_path, *arguments):
    twin = shutil.copytree(project.root, tmp_path / "twin")
    assert project.run(*arguments, cwd=twin).returncode == 0
    assert contents(twin) != contents(project.root)
    return contents(twin)


def transformed(path, code=None, **options):
    command = AnnotateCommand(CodemodContext(filename=str(path)), **options)
    return transform_module(command, path.read_text() if code is None else code)


@pytest.mark.parametrize("arguments", [["pkg", "--params"], ["pkg/more.py", "pkg/dos.py"]])
def test_under_libcsts_tool(shapes, tmp_path, arguments):
    expected = by_the_command(shapes, tmp_path, *arguments)
    command = [sys.executable, "-m", "libcst.tool", "codemod", "-x"]
    command += ["truestub.codemod.AnnotateCommand", "--no-format", "--jobs=2", *arguments]
    run = subprocess.run(command, cwd=shapes.root, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert contents(shapes.root) == expected


def test_file_by_file_with_each_written_at_once(shapes, tmp_path):
    expected = by_the_command(shapes, tmp_path)
    for name in ("pkg/more.py", "pkg/base.py"):
        shapes.write(name, transformed(shapes.root / name).code.encode())
        assert (shapes.root / name).read_bytes() == expected[name]


def test_it_sees_what_an_earlier_codemod_made_of_the_file(shapes):
    class Stringify(libcst.CSTTransformer):
        def leave_Float(self, old, new):
            return libcst.SimpleString("'pi'")

    path = shapes.root / "pkg/more.py"
    code = libcst.parse_module(path.read_text()).visit(Stringify()).code
    assert "def area(self, scale=1) -> str:" in transformed(path, code).code
    assert path.read_text() == FILES["pkg/more.py"]


def test_it_sees_a_later_edit_to_another_file(shapes):
    assert "-> float" in transformed(shapes.root / "pkg/base.py").code
    shapes.write("pkg/base.py", FILES["pkg/base.py"].replace("return 0", "return None"))
    assert (
        "def area(self, scale=1) -> float | None:" in transformed(shapes.root / "pkg/base.py").code
    )


def test_code_with_no_file():
    result = transform_module(
        AnnotateCommand(CodemodContext(), params=True), "def f(n=1): return n\n"
    )
    assert result.code == "def f(n: int = 1) -> int: return n\n"


def test_an_excluded_file_is_skipped_and_a_bad_setting_is_a_failure(shapes):
    assert isinstance(transformed(shapes.root / "pkg/vendored.py"), TransformSkip)
    shapes.write("pyproject.toml", "[tool.truestub]\nparms = true\n")
    failure = transformed(shapes.root / "pkg/base.py")
    assert isinstance(failure, TransformFailure)
    assert "did you mean `params`" in str(failure.error)
