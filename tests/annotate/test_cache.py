"""A run that uses the cache gives what a run from scratch gives, and does less work."""

import os
import random
import subprocess
import sys
import venv
import zipfile

import pytest

from support.editing import edit_at_random
from truestub.annotate import analysis
from truestub.project import cache

SHOP = {
    "shop/__init__.py": "from shop.base import Item, make\n",
    "shop/base.py": """
        from decimal import Decimal

        RATES = {}

        class Item:
            def __init__(self):
                self.count = 0
                self.tags = []
                self.label = title()

            def size(self):
                return self.count

            def price(self):
                return Decimal(1)

            def tag(self):
                self.tags.append("new")
                return self.tags

            def __enter__(self):
                return self

            def __exit__(self, *error):
                pass

        def title():
            return "item".title()

        def make():
            return Item()

        def rate():
            RATES["base"] = 0.5
            return RATES

        def fail():
            raise ValueError
    """,
    "shop/kinds.py": """
        from shop.base import Item, fail, title

        class Book(Item):
            def size(self):
                return len(title())

            def pages(self):
                if self.size():
                    return self.size() * 2
                fail()

            def heading(self):
                return self.label.split()

        def even(n: int):
            return True if n == 0 else odd(n - 1)

        def odd(n: int):
            return False if n == 0 else even(n - 1)
    """,
    "shop/till.py": """
        from shop import make
        from shop.kinds import Book, even
        from shop import base

        FIRST = make()

        def total():
            return sum([make().price()], make().price())

        def rounded():
            return round(FIRST.price(), 2)

        def opened():
            with make() as item:
                return item.size()

        def words():
            return [each.upper() for each in Book().heading()]

        def rates():
            return sorted(base.rate().values())

        def checks():
            yield even(2)
    """,
}
EVERYTHING = ("--diff", "--explain")


@pytest.fixture
def shop(project):
    for name, text in SHOP.items():
        project.write(name, text)
    return project


@pytest.fixture
def solved(monkeypatch):
    """For each time that the solver is started, the names of the functions that it weighs."""
    found, solve = [], analysis.Analysis.solve

    def noting(self, functions, kept=frozenset(), given=()):
        found.append({each.qualname for each in functions if each not in kept})
        solve(self, functions, kept, given)

    monkeypatch.setattr(analysis.Analysis, "solve", noting)
    return found


def said(project, *arguments):
    run = project.run(*EVERYTHING, *arguments)
    return run.returncode, run.stdout, run.stderr


def assert_as_cold(project, *arguments, note=""):
    cached = said(project, *arguments)
    assert cached == said(project, "--no-cache", *arguments), note
    return cached


def test_a_second_run_solves_nothing_and_can_write(shop, solved):
    first = said(shop)
    assert said(shop) == first
    os.utime(shop.root / "shop/base.py")
    assert shop.run().returncode == 0
    assert len(solved) == 1
    assert "def title() -> str:" in shop.read("shop/base.py")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tools.py", "print(function)", "print(signature(function).return_annotation)"),
        ("tools.py", "show = shout", "show = result"),
        ("wiring.py", "print(1)", "tools.result(app.other)"),
        ("wiring.py", "print(1)", "tools.result(app.Shop().size)"),
        ("wiring.py", "print(2)", "tools.result(each)"),
    ],
)
def test_a_new_reader_is_seen_in_files_that_have_not_changed(project, name, old, new):
    project.write(
        "tools.py",
        """
        from inspect import signature
        def result(function):
            return signature(function).return_annotation
        def shout(function):
            print(function)
        show = shout
        """,
    )
    app = "@tools.show\ndef shown(): return 1\ndef other(): return 1\ndef kept(): return 1\n"
    project.write("app.py", f"import tools\n{app}class Shop:\n    def size(self): return 1\n")
    loop = "def later():\n    for each in [app.kept]:\n        print(2)\n"
    project.write("wiring.py", f"import app, tools\ndef start():\n    print(1)\n{loop}")
    before, text = said(project), project.read(name)
    assert "runtime-annotations" not in before[2]
    project.write(name, text.replace(old, new))
    assert "runtime-annotations" in assert_as_cold(project)[2]
    project.write(name, text)
    assert said(project) == before


def test_a_run_with_nothing_to_do_imports_no_analysis(shop):
    shop.run("--check", "--python", sys.executable)
    program = (
        "import sys; from truestub.cli import main; main(['annotate', '--check', *sys.argv[1:]]);"
        "print([m for m in sys.modules if m.startswith(('libcst', 'truestub.index'))])"
    )
    command = [sys.executable, "-c", program, "--python", sys.executable]
    run = subprocess.run(command, cwd=shop.root, capture_output=True, text=True)
    assert run.stdout.splitlines()[-1] == "[]"


def test_an_edit_solves_only_what_it_concerns(shop, solved):
    said(shop)
    shop.write("shop/base.py", shop.read("shop/base.py").replace("0.5", "5"))
    assert "+def rates() -> list[int]:" in said(shop)[1]
    assert solved[-1] == {"rate", "rates"}


@pytest.mark.parametrize(
    ("seed", "flags"),
    [
        *(pytest.param(seed, (), marks=pytest.mark.slow) for seed in (1, 2)),
        (3, ("--engine=syntax",)),
        pytest.param(4, ("--engine=syntax", "--params"), marks=pytest.mark.slow),
    ],
)
def test_random_edits(shop, seed, flags):
    rng, paths = random.Random(seed), [shop.root / name for name in SHOP]
    said(shop, *flags)
    for _ in range(10):
        assert_as_cold(shop, *flags, note=edit_at_random(rng, paths))


OVERRIDE = "from shop import Item\nclass Air(Item):\n    def size(self): return None\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda shop: shop.write("shop/air.py", OVERRIDE),
        lambda shop: (shop.root / "shop/kinds.py").unlink(),
        lambda shop: shop.write("shop/base.pyi", "def make() -> int: ...\n"),
        lambda shop: shop.write("pyproject.toml", '[tool.truestub]\nexclude = ["till.py"]\n'),
        lambda shop: shop.write("pyproject.toml", '[project]\nrequires-python = ">=3.8"\n'),
        lambda shop: shop.write("shop/base.py", "def broken(:\n"),
    ],
    ids=["new file", "deleted file", "new stub", "exclude", "version", "syntax error"],
)
def test_other_changes_to_the_project(shop, change):
    before = said(shop)
    change(shop)
    assert assert_as_cold(shop) != before


def test_an_edit_that_keeps_the_size_and_the_time(project):
    path = project.write("m.py", "def f():\n    return 100\n")
    times = path.stat()
    said(project)
    project.write("m.py", "def f():\n    return 1.0\n")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "-> float" in said(project)[1]


def test_a_file_that_git_ignores_can_still_be_imported(project):
    project.write(".gitignore", "made.py\n")
    project.write("m.py", "from made import g\ndef f():\n    return g()\n")
    for name in ("int", "str"):
        project.write("made.py", f"def g() -> {name}: ...\n")
        assert f"+def f() -> {name}:" in said(project)[1]


def test_a_dependency_is_installed_and_then_upgraded(project, tmp_path):
    venv.create(tmp_path / "env")
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    project.write("m.py", "import lib\ndef f():\n    return lib.g()\n")
    assert said(project, "--python", tmp_path / "env")[1] == ""
    (site / "lib").mkdir()
    for name in ("int", "str"):
        (site / "lib/__init__.py").write_text(f"def g() -> {name}: ...\n")
        assert f"+def f() -> {name}:" in said(project, "--python", tmp_path / "env")[1]


def test_truestub_is_upgraded(shop, solved, tmp_path, monkeypatch):
    own = tmp_path / "installed"
    own.mkdir()
    monkeypatch.setattr("truestub.annotate.cache.entries._OWN_SOURCE", str(own))
    for version in "112":
        (own / "rules.py").write_text(f"version = {version}\n")
        said(shop)
    assert len(solved) == 2


def test_an_edit_during_a_run_is_not_taken_for_what_was_read(project, monkeypatch):
    project.write("m.py", "def f():\n    return 1\n")
    with monkeypatch.context() as patch:
        render = analysis.Analysis.render
        edited = "def f():\n    return 's'\n"
        patch.setattr(
            analysis.Analysis, "render", lambda s: project.write("m.py", edited) and render(s)
        )
        assert "-> int" in said(project)[1]
    assert "-> str" in said(project)[1]


def test_a_damaged_entry_costs_only_time(project, cache_folder):
    project.write("m.py", "def f():\n    return 1\n")
    expected, rng = said(project, "--engine=syntax"), random.Random(0)
    [entry] = cache_folder.iterdir()
    whole = entry.read_bytes()
    places = [
        *rng.sample(range(len(whole)), 4),
        *rng.sample(range(len(whole) - 300, len(whole)), 8),
    ]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in places]
    for content in (b"", whole[:-30], whole[100:], whole.replace(b"int", b"str"), *flipped):
        entry.write_bytes(content)
        assert said(project, "--engine=syntax") == expected
    for text in ("null", "[1, 2, 3]", '["os.system", "x", {"y": 1}]'):
        with zipfile.ZipFile(entry, "w") as archive:
            for name in ("inputs", "result", "history", "texts"):
                archive.writestr(name, text)
        assert said(project, "--engine=syntax") == expected


def test_a_folder_that_cannot_be_written_costs_only_time(shop, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRUESTUB_CACHE_DIR", str(tmp_path / "file/cache"))
    assert assert_as_cold(shop)[0] == 0


def test_runs_at_the_same_time(shop):
    command = shop.command(*EVERYTHING)
    runs = [
        subprocess.Popen(
            command, cwd=shop.root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        for _ in range(3)
    ]
    assert {each.communicate()[0] for each in runs} == {assert_as_cold(shop)[1]}


def test_the_default_folder_is_the_users_and_no_cache_uses_none(project, tmp_path, monkeypatch):
    project.write("m.py", "def f():\n    return 1\n")
    monkeypatch.delenv("TRUESTUB_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    project.run("--check", "--no-cache")
    assert not (tmp_path / "home").exists()
    project.run("--check")
    assert len(list((tmp_path / "home").glob("**/truestub/*.zip"))) == 1
    assert sorted(each.name for each in project.root.iterdir()) == ["m.py", "pyproject.toml"]


def test_the_entries_that_were_used_last_stay_within_the_bound(cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 25_000)
    (cache_folder / "not-ours.zip").write_bytes(bytes(30_000))
    for age, key in enumerate("ab"):
        cache.store_entry(key, {"block": bytes(10_000)})
        os.utime(cache_folder / f"truestub-{key}.zip", (age, age))
    cache.open_entry("a").close()
    cache.store_entry("c", {"block": bytes(10_000)})
    left = sorted(each.name for each in cache_folder.iterdir())
    assert left == ["not-ours.zip", "truestub-a.zip", "truestub-c.zip"]
