"""The parsers that leave parts of a file for later, held against `ast`."""

import ast
import random
import sysconfig
from functools import partial
from pathlib import Path

import pytest

from truestub.index.lazy import parse_lazily
from truestub.index.skim import is_unreadable, skim
from truestub.project.source import Source

TRAPS = [
    'text = """\ndef fake():\n    pass\n"""\n',
    'text = """\nclass Fake:\n    pass\n"""\n',
    '\ndef f():\n    x = """\nmargin\n"""\n    return x\ny = 1\n',
    '\ndef f():\n    x = \'"""\'\ny = 1\ndef g():\n    return \'"""\'\n',
    "\ndef f():\n    return [\n1]\n# note\ndef g(a={1:\n2}): return 1\nif x:\n    pass\n",
    "\nclass A:\n    def f(self, a=')'):\n        return 1 + \\\n2\n    x = 1",
    "\ndef f(a='('): return 1\nif g(')'):\n    y = 1\n",
    "\n@mark(1)\nclass A(\n    B,\n    key=1,\n):\n    x = 1\n# note\n    y = 2\nclass C: pass\n",
    "\ndef f(\na,\nb): pass\nclass A(B[1:2]):  # note\n    pass\n",
]


def plain(node):
    """Every field, the lazy ones too, and where each expression starts."""
    if isinstance(node, list):
        return [plain(each) for each in node]
    if not isinstance(node, ast.AST):
        return node
    kind = next(each for each in type(node).__mro__ if not each.__module__.startswith("truestub"))
    place = (node.lineno, node.col_offset) if isinstance(node, ast.expr | ast.stmt) else None
    return kind, place, [plain(getattr(node, name, None)) for name in node._fields]


@pytest.mark.parametrize("parse", [partial(parse_lazily, keeps_unannotated=False), skim])
def test_a_lazy_tree_equals_the_full_one(parse):
    stdlib = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [path.read_bytes() for path in random.Random(0).sample(stdlib, 30)]
    for raw in [*(trap.encode() for trap in TRAPS), *texts]:
        assert plain(parse(Source(Path("m.py"), raw))) == plain(ast.parse(raw))


def test_a_skimmed_class_that_does_not_parse_spoils_only_itself():
    raw = b"\nclass Bad:\n    x = = 1\n\nclass Good:\n    x = 1\n"
    assert [is_unreadable(each) for each in skim(Source(Path("m.py"), raw)).body] == [True, False]
