"""Rules of the repository itself."""

import ast
import re
from pathlib import Path

from truestub.annotate.outcomes import EDIT_CODES, SKIP_CODES
from truestub.check.findings import FINDING_CODES
from truestub.config import KEYS

ROOT = Path(__file__).parent.parent
TREES = [ast.parse(path.read_bytes()) for path in (ROOT / "codemods").rglob("*.py")]
NODES = [node for tree in TREES for node in ast.walk(tree)]


def documented(page, heading):
    section = (ROOT / "docs" / page).read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    return set(re.findall(r"^\| `([\w-]+)` ", section, re.MULTILINE))


def test_the_command_line_imports_neither_torch_nor_refdist():
    modules = {node.module for node in NODES if isinstance(node, ast.ImportFrom)}
    modules |= {each.name for node in NODES if isinstance(node, ast.Import) for each in node.names}
    tops = {module.partition(".")[0] for module in modules if module}
    assert "libcst" in tops
    assert not tops & {"torch", "refdist"}


def test_the_docs_list_every_code():
    calls = (node for node in NODES if isinstance(node, ast.Call) and len(node.args) > 2)
    errors = (call.args[1] for call in calls if ast.unparse(call.func) in ("InputError", "Failure"))
    codes = {node.value for node in errors if isinstance(node, ast.Constant)}
    assert documented("codes.md", "Errors") == codes
    assert documented("codes.md", "Edits") == set(EDIT_CODES)
    assert documented("codes.md", "Skips") == set(SKIP_CODES)
    assert documented("codes.md", "Findings") == set(FINDING_CODES)


def test_the_docs_list_every_setting():
    assert documented("annotate.md", "Settings") | documented("check.md", "Settings") == set(KEYS)
