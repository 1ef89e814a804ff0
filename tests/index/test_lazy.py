"""The parser that leaves function bodies for later, held against `ast`."""

import ast
import random
import sysconfig
from pathlib import Path

from truestub.index.lazy import parse_lazily
from truestub.project.source import Source

TRAPS = [
    'text = """\ndef fake():\n    pass\n"""\n',
    '\ndef f():\n    x = """\nmargin\n"""\n    return x\ny = 1\n',
    '\ndef f():\n    x = \'"""\'\ny = 1\ndef g():\n    return \'"""\'\n',
    "\ndef f():\n    return [\n1]\n# note\ndef g(a={1:\n2}): return 1\nif x:\n    pass\n",
    "\nclass A:\n    def f(self, a=')'):\n        return 1 + \\\n2\n    x = 1",
    "\ndef f(a='('): return 1\nif g(')'):\n    y = 1\n",
]


def test_a_lazy_tree_equals_the_full_one():
    stdlib = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [path.read_bytes() for path in random.Random(0).sample(stdlib, 40)]
    for raw in [*texts, *(trap.encode() for trap in TRAPS)]:
        lazy, full = parse_lazily(Source(Path("m.py"), raw), False), ast.parse(raw)
        assert ast.dump(lazy).replace("_LazyAsync", "AsyncFunction").replace(
            "_Lazy", "Function"
        ) == ast.dump(full).replace("_Lazy", "Function")
        places = [
            [(n.lineno, n.col_offset) for n in ast.walk(tree) if isinstance(n, ast.expr)]
            for tree in (lazy, full)
        ]
        assert places[0] == places[1]
