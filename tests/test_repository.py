"""Rules of the repository itself."""

import ast
import re
from pathlib import Path

from truestub.model.codes import EDIT_CODES, FINDING_CODES, SKIP_CODES
from truestub.project.settings import KEYS

ROOT = Path(__file__).parent.parent


def nodes_in(folder, but=None):
    paths = set((ROOT / folder).rglob("*.py")) - set((ROOT / but).rglob("*.py") if but else ())
    trees = (ast.parse(path.read_bytes()) for path in paths)
    return [node for tree in trees for node in ast.walk(tree)]


NODES = nodes_in("codemods")


def documented(page, heading):
    section = (ROOT / "docs" / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return set(re.findall(r"^\| `([\w-]+)` ", section, re.MULTILINE))


def imported_by(nodes):
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    return {module.partition(".")[0] for module in modules if module}


def test_tests_do_not_import_benchmarks(pytestconfig):
    """What both need lives in tests/support."""
    scripts = {path.stem for path in (ROOT / "benchmarks").glob("*.py")} - {"support"}
    imported = imported_by(nodes_in("tests", but="tests/cases"))
    assert "support" in imported and "grade_cases" in scripts
    assert not imported & {"benchmarks", *scripts}
    assert pytestconfig.getini("pythonpath") == [ROOT / "tests"]


def test_the_docs_list_every_code():
    calls = (node for node in NODES if isinstance(node, ast.Call) and len(node.args) > 2)
    errors = (call.args[1] for call in calls if ast.unparse(call.func) in ("InputError", "Failure"))
    codes = {node.value for node in errors if isinstance(node, ast.Constant)}
    assert documented("codes.md", "Errors") | documented("codes.md", "Warnings") == codes
    assert documented("codes.md", "Edits") == set(EDIT_CODES)
    assert documented("codes.md", "Skips") == set(SKIP_CODES)
    assert documented("codes.md", "Findings") == set(FINDING_CODES)


def test_the_docs_list_every_setting():
    assert documented("annotate.md", "Settings") | documented("check.md", "Settings") == set(KEYS)
