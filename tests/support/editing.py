"""Seeded random edits of the kinds that people make, to any Python files."""

import ast
import textwrap

VALUES = ["1", "'s'", "None", "2.5", "[b'b']", "{'k': 1}", "(1, 's')", "sorted({1})[0]"]
TYPES = ["int", "str", "bytes", "list[int]", "None"]
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def edit_at_random(rng, paths):
    """Change one of the files, with names taken from any of them. Gives the kind of the edit."""
    while True:
        path, kind = rng.choice(paths), rng.choice(list(KINDS))
        text = path.read_text()
        others = [ast.parse(each.read_text()) for each in rng.sample(paths, min(3, len(paths)))]
        try:
            new = KINDS[kind](_Editor(rng, text, others))
            ast.parse(new)
        except (IndexError, SyntaxError):  # The file has nothing to which this kind applies.
            continue
        if new != text:
            path.write_text(new)
            return f"{kind} in {path.name}"


class _Editor:
    def __init__(self, rng, text, others):
        self.rng, self.text, self.tree, self.others = rng, text, ast.parse(text), others

    def pick(self, kinds, wanted=lambda _: True, trees=None):
        nodes = (node for tree in trees or [self.tree] for node in ast.walk(tree))
        return self.rng.choice([n for n in nodes if isinstance(n, kinds) and wanted(n)])

    def name(self):
        return self.pick(_FUNCTIONS, trees=[self.tree, *self.others]).name

    def attribute(self):
        return self.pick(ast.Attribute, lambda node: isinstance(node.ctx, ast.Store)).attr

    def value(self):
        makers = [
            lambda: self.rng.choice(VALUES),
            lambda: f"{self.rng.choice(['', 'self.'])}{self.name()}()",
            lambda: f"abs({self.pick(_FUNCTIONS).name}())",
            lambda: f"self.{self.attribute()}",
        ]
        return self.rng.choice(makers)()

    def replace(self, node, new):
        lines = self.text.encode().splitlines(keepends=True)
        start = sum(map(len, lines[: node.lineno - 1])) + node.col_offset
        end = sum(map(len, lines[: node.end_lineno - 1])) + node.end_col_offset
        return (self.text.encode()[:start] + new.encode() + self.text.encode()[end:]).decode()

    def insert_above(self, node, code):
        line = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        lines = self.text.split("\n")
        lines.insert(line - 1, textwrap.indent(code, " " * node.col_offset))
        return "\n".join(lines)

    def in_header(self, function, old, new):
        lines, at = self.text.split("\n"), function.lineno - 1
        lines[at] = lines[at].replace(old, new, 1)
        return "\n".join(lines)


KINDS = {
    "comment": lambda e: e.insert_above(e.pick(ast.stmt), "# A note."),
    "statement": lambda e: e.insert_above(e.pick(_FUNCTIONS).body[-1], "print(1)"),
    "returned value": lambda e: e.replace(e.pick(ast.Return), f"return {e.value()}"),
    "raise": lambda e: e.replace(e.pick(_FUNCTIONS).body[-1], "raise KeyError"),
    "assigned value": lambda e: e.replace(e.pick(ast.Assign).value, e.value()),
    "attribute": lambda e: e.insert_above(
        e.pick(_FUNCTIONS).body[-1], f"self.{e.attribute()} = {e.value()}"
    ),
    "item": lambda e: e.insert_above(
        e.pick(_FUNCTIONS).body[-1], f"self.{e.attribute()}.append({e.value()})"
    ),
    "new function": lambda e: f"{e.text}\n\ndef added{len(e.text)}():\n    return {e.value()}\n",
    "new method": lambda e: e.insert_above(
        e.pick(ast.ClassDef).body[-1], f"def {e.name()}(self):\n    return {e.value()}"
    ),
    "new subclass": lambda e: (
        f"{e.text}\n\nclass New{len(e.text)}({e.pick(ast.ClassDef).name}):\n"
        f"    def {e.name()}(self):\n        return {e.value()}\n"
    ),
    "new import": lambda e: e.insert_above(e.pick(ast.ImportFrom), "from typing import Optional"),
    "removed import": lambda e: e.replace(e.pick(ast.ImportFrom), "pass"),
    "removed function": lambda e: e.replace(e.pick(_FUNCTIONS), "pass"),
    "renamed function": lambda e: e.in_header(e.pick(_FUNCTIONS), "(", "_renamed("),
    "annotation": lambda e: e.in_header(e.pick(_FUNCTIONS), "):", f") -> {e.rng.choice(TYPES)}:"),
    "decorator": lambda e: e.insert_above(e.pick(_FUNCTIONS), e.rng.choice(["@property", "@lost"])),
}
