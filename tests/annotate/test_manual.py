"""Run the examples in tests/cases/manual, which read as a manual of what is written and why.

Each `##` section is a project. A code block names its file after the language. On a `def` line,
`# -> T` is the annotation to be written and `# skip: code` the reason to write none. A block
marked `after` is the whole file as it must come out. `Run:` gives arguments for the command, and
`Then:` Python that must pass afterwards. `Installed: nothing` gives it an empty environment.
`Trace:` gives arguments for Python, which is first run under the tracer. On a line that has several
sites, `# -> T` speaks of the last one that gets a type, and `# x: T` of the parameter `x`.
"""

import re
import shlex
import venv
from pathlib import Path

import pytest

BLOCK = re.compile(r"^```\w+ (after )?(\S+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
EXPECTATION = re.compile(r"  # (-> .*|skip: [\w-]+|(?!type:|noqa:|truestub:)\w+: .*)$")
FRAMEWORK = re.compile(r"(?:import|from) (?:torch|fastapi|typer|sqlalchemy|django)\b")
NOTHING = "\nInstalled: nothing\n"

SECTIONS = [
    pytest.param(
        section,
        id=f"{page.stem}: {section.splitlines()[0]}",
        marks=[pytest.mark.slow] if FRAMEWORK.search(section) and NOTHING not in section else [],
    )
    for page in sorted((Path(__file__).parents[1] / "cases/manual").glob("*.md"))
    for section in page.read_text().split("\n## ")[1:]
]


def set_up(project, section):
    expected, outputs = {}, {}
    for is_output, name, text in BLOCK.findall(section):
        if is_output:
            outputs[name] = text
            continue
        lines = text.splitlines()
        for number, line in enumerate(lines, 1):
            if found := EXPECTATION.search(line):
                for each in found[1].split("; "):
                    label = each.partition(": ")[0]
                    is_named = label.isidentifier() and label != "skip"
                    expected[name, number, label if is_named else None] = each
        project.write(name, "".join(EXPECTATION.sub("", line) + "\n" for line in lines).encode())
    assert expected or outputs
    arguments = re.search(r"^Run: `(.*)`", section, re.MULTILINE)
    return expected, outputs, shlex.split(arguments[1]) if arguments else []


def outcomes(report):
    assert report["errors"] == []
    found = {}
    for each in (*report["skips"], *report["edits"]):
        place, text = (each["path"], each["line"]), each.get("annotation")
        found[*place, None] = f"-> {text}" if text else f"skip: {each['code']}"
        if name := each.get("parameter"):
            found[*place, name] = f"{name}: {text or 'bare'}"
    return found


@pytest.mark.parametrize("section", SECTIONS)
def test_example(project, section):
    expected, outputs, arguments = set_up(project, section)
    if NOTHING in section:
        venv.create(project.root.parent / "empty")
        arguments += ["--python", str(project.root.parent / "empty")]

    if traced := re.search(r"^Trace: `(.*)`", section, re.MULTILINE):
        project.trace(*shlex.split(traced[1]))
        arguments += ["--traces", ".truestub/traces"]

    by_syntax = outcomes(project.report("--engine=syntax", "--check", *arguments))
    found = outcomes(project.report(*arguments))

    assert {place: found.get(place) for place in expected} == expected
    assert {name: project.read(name) for name in outputs} == outputs
    # The syntax engine may know less, but must not say anything else.
    written = {place: text for place, text in by_syntax.items() if text.startswith("->")}
    assert traced or written == {place: found[place] for place in written}
    assert project.report(*arguments)["edits"] == []
    if then := re.search(r"^Then: `(.*)`", section, re.MULTILINE):
        project.python(then[1])
    else:
        paths = (path.relative_to(project.root) for path in project.root.rglob("*.py"))
        names = (".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in paths)
        project.python("\n".join(f"import {name}" for name in sorted(names)))
