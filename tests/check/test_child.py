"""Whatever an import does, it gives one clear message, and the other modules are checked."""

import os
import signal
import subprocess
import time

import pytest

pytestmark = pytest.mark.own_process

GOOD = ("m.z.f", "parameter-name")


@pytest.fixture
def package(stubbed):
    for name in ("m/__init__.py", "m/__init__.pyi"):
        stubbed.write(name, "")
    stubbed.write("m/bad.pyi", "x: int\n")
    stubbed.write("m/z.py", "def f(a): ...\n")
    stubbed.write("m/z.pyi", "def f(b: int) -> None: ...\n")
    return stubbed


def is_running(process_id):
    state = subprocess.run(["ps", "-o", "stat=", "-p", process_id], capture_output=True).stdout
    return bool(state.strip()) and not state.strip().startswith(b"Z")


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import nowhere", "ModuleNotFoundError: No module named 'nowhere' (at "),
        ("raise ValueError('two\\nlines')", "ValueError: two lines"),
        ("def f(:", "SyntaxError"),
        ("import sys; sys.exit(3)", "it calls sys.exit(3)"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("input()", "EOFError"),
        ("import os; print('no GPU', flush=True); os._exit(0)", "code 0 (its last output was: no"),
        ("import ctypes; ctypes.string_at(0)", "it crashed with SIGSEGV (at "),
        ("import os, time\nif os.fork(): os.abort()\ntime.sleep(99)", "it crashed with SIGABRT"),
        ("while True: pass", "it did not finish in 4 s"),
    ],
)
def test_a_failed_import(package, code, cause):
    package.write("m/bad.py", code)
    run = package.run("m", "--timeout", "4")
    [line] = run.stderr.splitlines()
    assert line.startswith("m/bad.pyi:1: error: cannot import `m.bad`: ")
    assert cause in line
    assert run.returncode == 2
    assert "m.z.f" in run.stdout


@pytest.mark.parametrize(
    "code",
    [
        "import os; print('x' * 10**6); os.write(1, b'{}\\n'); os.write(2, b'\\xff')",
        "import sys; sys.stdout.close(); sys.stderr = None",
        "import os; os.chdir('/')",
        "import os; os.fork()",
        "import atexit, time; atexit.register(time.sleep, 99)",
        "import threading, time; threading.Thread(target=time.sleep, args=[99]).start()",
        "import argparse; argparse.ArgumentParser().parse_args()",
        "import warnings; warnings.warn('old')",
    ],
)
def test_an_unruly_import_disturbs_nothing(package, code):
    package.write("m/bad.py", f"{code}\nx = 1\n")
    run = package.run("m")
    assert (run.returncode, run.stderr) == (1, "")
    assert run.stdout.startswith("m/z.pyi:1: m.z.f")


def test_a_package_that_fails_is_reported_once(package):
    package.write("m/__init__.py", "import os; os.abort()")
    assert len(package.run("m").stderr.splitlines()) == 1


def test_a_crash_in_a_module_that_a_type_comes_from(package):
    package.write("m/bad.py", "import os; os.abort()")
    package.write("m/bad.pyi", "class C: ...\n")
    package.write("m/z.py", "def f(a: int): ...\n")
    package.write("m/z.pyi", "from m.bad import C\ndef f(b: C) -> None: ...\n")
    assert package.findings("m.z") == [GOOD]


def test_a_crash_during_inspection(package):
    package.write(
        "m/bad.py", "import os\ndef __getattr__(n):\n    n == 'x' and os.abort()\n    {}.no"
    )
    run = package.run("m")
    assert "cannot inspect `m.bad`: it crashed with SIGABRT" in run.stderr
    assert (run.returncode, "m.z.f" in run.stdout) == (2, True)


def test_modules_that_some_builds_lack(package):
    package.write("m/bad.py", "import cuda_driver")
    assert package.findings("m", "--exclude-module", "m.b*") == [GOOD]
    package.write("m/bad.pyi", "# truestub: optional\nx: int\n")
    assert package.findings("m") == [GOOD]


def test_a_broken_stub_and_a_missing_one_are_named(package):
    package.write("m/bad.pyi", "x: int\ndef f(:\n")
    package.write("plain.py", "")
    run = package.run("plain", "m")
    assert "m/bad.pyi:2: error: syntax error" in run.stderr
    assert "no stub for `plain`" in run.stderr
    assert (run.returncode, "m.z.f" in run.stdout) == (2, True)


def test_nothing_under_check_is_called(stubbed):
    trap = "def {}(*args): open('called', 'a').write('{} ')"
    names = ("__repr__", "__eq__", "__hash__", "__bool__", "__getattr__", "__call__", "__len__")
    traps = "\n    ".join(trap.format(name, name) for name in names)
    stubbed.write(
        "m.py",
        f"""
class Meta(type):
    {traps.replace("__call__", "__iter__").replace("__getattr__", "__str__")}
class Trap(metaclass=Meta):
    {traps}
    @property
    {trap.format("__class__", "__class__")}
    @property
    {trap.format("size", "size")}
class Descriptor:
    {trap.format("__get__", "__get__")}
class Holder:
    field = Descriptor()
value = other = Trap()
def f(a: value = value, b: "open('called', 'a')" = (value,), c: Trap = Trap) -> list[Trap]:
    open('called', 'a')
""".encode(),
    )
    stub = "class Holder:\n    field: int\nvalue: int\ndef other() -> None: ...\ndef f(a=1): ...\n"
    stubbed.write("m.pyi", stub)
    run = stubbed.run("m", "--fix", "--no-verify")
    assert run.returncode in (0, 1), run.stderr
    assert "class Trap" in stubbed.read("m.pyi")
    assert not (stubbed.root / "called").exists(), stubbed.read("called")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_child_ends_with_truestub(package, number):
    package.write(
        "m/bad.py", "import os, time\nopen('id', 'w').write(str(os.getpid()))\ntime.sleep(99)"
    )
    marker = package.root / "id"
    with subprocess.Popen(
        package.command("m"),
        cwd=package.root,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert eventually(lambda: marker.exists() and marker.read_text())
        os.kill(process.pid, number)
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    assert eventually(lambda: not is_running(marker.read_text()))
