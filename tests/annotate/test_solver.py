"""How the solver weighs its sources, tried with the one that CONTRIBUTING.md adds."""

import re
import sys
import types
from pathlib import Path

import pytest

from truestub.annotate.solver import ranking
from truestub.annotate.solver.ranking import Role, Source

GUIDE = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text()


@pytest.fixture
def add_source(monkeypatch):
    """Add the file, and its line at the end of the ranking or else at the start."""

    def add(source, text, is_first=False):
        module = types.ModuleType(f"truestub.annotate.evidence.{source.name}")
        exec(text, vars(module))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        order = (source, *ranking.RANKING) if is_first else (*ranking.RANKING, source)
        monkeypatch.setattr(ranking, "RANKING", order)

    yield add
    ranking._finder.cache_clear()


def edits(project, *flags):
    found = project.report("--check", "--engine=syntax", *flags)["edits"]
    return {(e["symbol"], e.get("parameter")): (e["annotation"], e["code"]) for e in found}


def test_the_guides_source_takes_one_file_and_one_line(project, add_source):
    text, line = re.findall(r"(?s)```python\n(.*?)```", GUIDE)
    add_source(eval(line.strip(" ,\n"), vars(ranking)), text)
    project.write(
        "m.py",
        """
        def plain(is_ready): return is_ready
        def widened(is_ready=None): pass
        def outranked(is_ready=1): pass
        def contradicted(is_ready): is_ready.close()
        """,
    )
    found = edits(project, "--params")
    assert {name: each for (name, parameter), each in found.items() if parameter} == {
        "m.plain": ("bool", "convention"),
        "m.widened": ("bool | None", "convention"),
        "m.outranked": ("int", "default-value"),
    }
    assert found["m.plain", None] == ("bool", "returned-values")


SEEN = "def result(subject, evaluator):\n    yield subject.at_least({}, 'it was seen')"


def test_a_weaker_proposal_waits_for_the_body_and_admits_what_that_shows(project, add_source):
    add_source(Source("seen", Role.PROPOSES, "seen"), SEEN.format(instance("int")))
    project.write(
        "m.py",
        """
        def unknown(x): return x.size
        def half_known(x): return x.size if x else None
        def known(): return later()
        def later(): return "s"
        """,
    )
    assert {name: each for (name, _), each in edits(project).items()} == {
        "m.unknown": ("int", "seen"),
        "m.half_known": ("int | None", "seen"),
        "m.known": ("str", "returned-values"),
        "m.later": ("str", "returned-values"),
    }


def test_a_limit_widens_the_proposals_below_it(project, add_source):
    add_source(Source("seen", Role.LIMITS, "seen"), SEEN.format(instance("bytes")), is_first=True)
    project.write("m.py", "def f(): return 's'\n")
    assert edits(project) == {("m.f", None): ("str | bytes", "seen")}


def instance(name):
    return f"evaluator.annotations.instance({name!r})"


def test_explain_names_the_new_annotations_on_which_one_rests(project):
    project.write("m.py", "def a(size=1): return size\ndef b(): return a()\ndef c(): return 1\n")
    lines = project.run("--check", "--explain", "--params").stdout.splitlines()
    grounds = [each.partition(", given the new ")[2] for each in lines if "m.py:" in each]
    assert [re.findall("`(.*?)`", each) for each in grounds] == [[], ["m.a(size)"], ["m.a()"], []]


def test_a_skip_names_the_cause_in_its_own_body_before_an_override(project):
    project.write(
        "m.py",
        """
        class A:
            def both(self, x): return [x.a]
            def below(self, x): return 1
        class B(A):
            def both(self, x): return x
            def below(self, x): return x
        """,
    )
    codes = {each["symbol"]: each["code"] for each in project.report("--check")["skips"]}
    assert (codes["m.A.both"], codes["m.A.below"]) == ("unknown-value", "override-unknown")


def test_a_far_callers_value_reaches_every_override_of_a_deep_hierarchy(project):
    text = "class C0:\n    def f(self, k=1): pass\nC0().f(0.5)\n"
    text += "".join(
        f"class C{n + 1}(C{n}):\n    def f(self, k=1): super().f(k)\n" for n in range(15)
    )
    project.write("m.py", text)
    found = edits(project, "--params")
    assert [each for (_, name), (each, _) in found.items() if name] == ["float"] * 16
