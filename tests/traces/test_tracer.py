"""What the tracer records, and that the program cannot tell. `ci/pythons` adds interpreters."""

import signal

import pytest

from support.drift import PYTHONS
from truestub.traces.reading import Compound, read_traces

INT, STR, FLOAT, BYTES = (f"builtins:{each}" for each in ("int", "str", "float", "bytes"))


@pytest.fixture(params=PYTHONS)
def seen(request, project):
    """Runs a program, and gives the shapes by function, event and name."""

    def run(text, **options):
        project.write("main.py", text)
        project.trace("main.py", python=request.param, **options)
        return observations(project)

    return run


def observations(project):
    traces = read_traces([project.root / ".truestub/traces"], project.root)
    assert traces.warnings == []
    return {
        (function.qualname, *filter(None, place)): shapes
        for function, found in traces.functions.items()
        for place, shapes in found.items()
    }


def test_each_kind_of_event(seen):
    found = seen("""
        import asyncio

        def hide(function):
            return lambda *args, **kwargs: function(*args, **kwargs)

        @hide
        def plain(a, *rest, key=1.5, **more):
            return [a]

        def talk():
            heard = yield 1
            yield 2.5
            return "end"

        async def fetch(n):
            await asyncio.sleep(0)
            await asyncio.sleep(0.001)
            return str(n)

        async def stream():
            await asyncio.sleep(0.001)
            yield b""

        async def drive():
            await fetch(1)
            async for _ in stream(): pass

        class Box:
            def __init__(self):
                self.held = {"a": 1}

        plain(1, "a", extra=b""), Box(), asyncio.run(drive())
        each = talk()
        next(each), each.send("hello"), list(each)
    """)
    expected = {
        ("plain", "takes", "a"): {INT},
        ("plain", "takes", "rest"): {STR},
        ("plain", "takes", "key"): {FLOAT},
        ("plain", "takes", "more"): {BYTES},
        ("plain", "returns"): {Compound("builtins:list", (INT,))},
        ("talk", "yields"): {INT, FLOAT},
        ("talk", "is sent"): {STR},
        ("talk", "returns"): {STR},
        ("fetch", "takes", "n"): {INT},
        ("fetch", "returns"): {STR},
        ("stream", "yields"): {BYTES},
        ("Box.__init__", "attribute", "held"): {Compound("builtins:dict", (STR, INT))},
    }
    assert {key: found.get(key) for key in expected} == expected
    assert ("fetch", "yields") not in found


def test_a_call_that_raises_leaves_nothing(seen):
    found = seen("""
        import asyncio

        def add(n):
            return n + 1

        def items(n):
            yield n + 1

        async def later(n):
            await asyncio.sleep(0)
            return n + 1

        for call in (add, lambda n: list(items(n)), lambda n: asyncio.run(later(n))):
            for value in ("a", 1):
                try:
                    call(value)
                except TypeError:
                    pass
    """)
    assert [found[name, "takes", "n"] for name in ("add", "items", "later")] == [{INT}] * 3
    assert found["add", "returns"] == found["later", "returns"] == {INT}


def test_none_of_the_programs_code_is_called(seen, project):
    found = seen("""
        calls = []

        def spy(name):
            def method(*args):
                calls.append(name)
                raise RuntimeError(name)
            return method

        NAMES = "len iter repr str eq hash bool getitem getattribute getattr contains".split()
        spies = {"__%s__" % name: spy(name) for name in NAMES}
        Meta = type("Meta", (type,), dict(spies))
        spies.update(items=spy("items"), __class__=property(spy("class")))
        spies.update(__dict__=property(spy("dict")))

        def touch(self):
            return self

        def take(value, *more):
            return value

        for base in (object, list, dict, set, tuple, str):
            cls = Meta("Spy", (base,), dict(spies))
            take(cls(), [cls()], {"key": cls()}, cls), touch(cls())
        rest = iter([1, 2])
        take(rest, (n for n in rest))
        assert (calls, list(rest)) == ([], [1, 2]), calls
        take("top secret", {"hidden key": 123456789})
    """)
    assert "__main__:Spy" in found["take", "takes", "value"]
    stored = b"".join(path.read_bytes() for path in project.root.rglob("*.jsonl"))
    assert [word for word in (b"secret", b"hidden", b"123456789") if word in stored] == []


def test_no_object_is_kept_alive(seen):
    found = seen("""
        import gc, sys, weakref

        class Big: ...

        def drop(holder):
            watcher = weakref.ref(holder.pop())
            return watcher() is None

        def rebind(value):
            watcher = weakref.ref(value[0])
            value.clear()
            return watcher() is None

        def pause(box):
            value = box.pop()
            watcher = weakref.ref(value)
            yield 1
            del value
            yield watcher() is None

        def local():
            class Made: ...
            return Made()

        def own(a):
            return locals()

        assert drop([Big()]) and rebind([Big()])
        # Up to 3.10, Python itself copies the variables for any profiler, until the next call.
        assert list(pause([Big()])) == [1, True] or sys.version_info < (3, 11)
        made = weakref.ref(type(local()))
        gc.collect()
        assert made() is None and own(1) == {"a": 1}
    """)
    assert found["local", "returns"] == {"__main__:local.<locals>.Made"}


def test_threads_children_and_forks_are_followed(seen):
    found = seen("""
        import multiprocessing, os, subprocess, sys, threading

        def work(value):
            return None

        if __name__ == "__main__":
            thread = threading.Thread(target=work, args=(1,))
            thread.start(), thread.join()
            subprocess.run([sys.executable, "-c", "import main; main.work('a')"], check=True)
            child = multiprocessing.get_context("spawn").Process(target=work, args=(1.5,))
            child.start(), child.join()
            if not os.fork():
                work(b"")
                os._exit(0)
            os.wait()
    """)
    assert found["work", "takes", "value"] == {INT, STR, FLOAT, BYTES}


def test_forks_of_a_process_that_has_seen_nothing_share_a_file(project):
    project.write("m.py", "def work(value): return None\n")
    forks = "import os\nfor v in 1, 'a':\n    os.fork() or (__import__('m').work(v), os._exit(0))"
    project.trace("-c", f"{forks}\n    os.wait()")
    assert observations(project)["work", "takes", "value"] == {INT, STR}


def test_a_killed_process_keeps_what_it_saw(seen):
    found = seen(
        "import os\ndef work(n): return n\nwork(1)\nos.kill(os.getpid(), 9)\n",
        exit_code=128 + signal.SIGKILL,
    )
    assert found["work", "returns"] == {INT}


def test_it_goes_on_after_the_limit_of_recursion(seen):
    found = seen("""
        import gc

        def endless(): endless()
        def after(n): return n

        try:
            endless()
        except RecursionError:
            gc.collect()
        after(1)
    """)
    assert found["after", "returns"] == {INT}


def test_endless_variety_takes_bounded_space(seen, project):
    found = seen("""
        def take(value): return None
        for number in range(5000):
            take(type("Kind%d" % number, (), {})())
    """)
    assert len(found["take", "takes", "value"]) == 64
    assert sum(path.stat().st_size for path in project.root.rglob("*.jsonl")) < 30_000


def test_a_hidden_sitecustomize_still_runs(seen, project, monkeypatch):
    project.write("site/sitecustomize.py", "MARK = 1")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    found = seen("import sitecustomize\ndef get(): return sitecustomize.MARK\nget()\n")
    assert found["get", "returns"] == {INT}


@pytest.mark.slow
def test_it_works_beside_coverage_and_in_xdist_workers(project):
    project.write("m.py", "def work(n):\n    if n:\n        return n\n    return 0\n")
    project.write("test_m.py", "from m import work\ndef test_it(): assert work(1)\n")
    pytest_ = ("-m", "pytest", "-p", "no:cacheprovider")
    project.trace("-m", "coverage", "run", *pytest_)
    report = project.python("import coverage; c = coverage.Coverage(); c.load(); c.report()")
    assert "75%" in report and "tracer" not in report
    project.write("test_m.py", "from m import work\ndef test_it(): assert work('a')\n")
    project.trace(*pytest_, "-n", "1")
    assert observations(project)["work", "takes", "n"] == {INT, STR}


@pytest.mark.slow
def test_the_ranks_of_refdist_are_followed(project):
    project.write("m.py", "def scale(rank):\n    return rank * 1.5\n")
    project.write(
        "main.py",
        """
        import refdist
        from m import scale

        def job():
            return scale(refdist.get_rank())

        if __name__ == "__main__":
            assert refdist.spawn(job, 2) == [0, 1.5]
        """,
    )
    project.trace("main.py")
    assert observations(project)["scale", "returns"] == {FLOAT}
