"""A pytest plugin that holds each added annotation against the values that really pass.

WITNESS_EDITS names the JSON report of `truestub annotate`, and WITNESS_OUT the file to write.
"""

import ast
import collections
import dis
import inspect
import itertools
import json
import os
import sys
import threading
from pathlib import Path

from support.annotations import defs
from support.values import conforms, last_name

_ROOT = os.getcwd()  # A test may leave it.
_CALLS_PER_FUNCTION = 200
_STREAMS = {"Iterator", "Iterable", "Generator"}


class Witness:
    def __init__(self, edits):
        self._functions = {}  # By file and first line: the `def`, and the places that were added.
        for path, group in itertools.groupby(edits, key=lambda edit: edit["path"]):
            added = {
                (
                    edit["symbol"].rpartition(".")[2],
                    edit.get("parameter"),
                    ast.unparse(ast.parse(edit["annotation"], mode="eval")),
                )
                for edit in group
            }
            for _, node in defs(ast.parse(Path(path).read_bytes())):
                named = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
                written = {None: node.returns} | {each.arg: each.annotation for each in named}
                ours = {
                    name: each
                    for name, each in written.items()
                    if each and (node.name, name, ast.unparse(each)) in added
                }
                if ours:
                    line = min(each.lineno for each in (node, *node.decorator_list))
                    self._functions[os.path.abspath(path), line] = node, ours
        self._doubts = collections.defaultdict(dict)  # Of the calls that are under way.
        self.calls = collections.Counter()
        self.contradictions = {"returns": {}, "parameters": {}}

    def __call__(self, frame, event, value):
        code = frame.f_code
        key = (code.co_filename, code.co_firstlineno)
        if event not in ("call", "return") or key not in self._functions:
            return
        node, ours = self._functions[key]
        if node.name != code.co_name:
            return
        instruction = dis.opname[code.co_code[frame.f_lasti]]
        if event == "return":
            doubts = self._doubts.pop(id(frame), {})
            # A function that raises, or declines an operand, has not taken its argument.
            if instruction.startswith(("RETURN_", "YIELD_")) and value is not NotImplemented:
                self.contradictions["parameters"].update(doubts)
        if event == "return" and None in ours:
            expected = self._expected(node, code, instruction, value)
            if expected and value is not NotImplemented:
                self._hold(key, None, value, expected, frame)
        elif event == "call" and instruction == "RESUME" and not code.co_code[frame.f_lasti + 1]:
            for name in filter(None, ours):  # The start of the body, not a generator going on.
                self._hold(key, name, frame.f_locals[name], ours[name], frame)

    def _hold(self, key, name, value, expected, frame):
        self.calls[key, name] += 1
        if self.calls[key, name] > _CALLS_PER_FUNCTION or conforms(
            value, expected, frame.f_globals
        ):
            return
        node, ours = self._functions[key]
        written = ast.unparse(ours[name])
        claim = f"{node.name}({name}: {written})" if name else f"{node.name} -> {written}"
        place = f"{os.path.relpath(key[0], _ROOT)}:{node.lineno}: {claim}"
        caller = f"{os.path.basename(frame.f_back.f_code.co_filename)}:{frame.f_back.f_lineno}"
        found = self._doubts[id(frame)] if name else self.contradictions["returns"]
        found[place] = f"{type(value).__name__}, called at {caller}"

    def _expected(self, node, code, instruction, value):
        """What the value must be, or None if the frame is only unwinding or awaiting."""
        if code.co_flags & inspect.CO_GENERATOR:
            written = node.returns
            if isinstance(written, ast.Constant) and isinstance(written.value, str):
                written = ast.parse(written.value, mode="eval").body
            is_stream = isinstance(written, ast.Subscript) and last_name(written.value) in _STREAMS
            # A generator that is being closed reports None at its `yield`.
            if not is_stream or instruction != "YIELD_VALUE" or value is None:
                return None
            return written.slice.elts[0] if isinstance(written.slice, ast.Tuple) else written.slice
        is_return = instruction.startswith("RETURN_") and instruction != "RETURN_GENERATOR"
        return (
            node.returns if is_return and not code.co_flags & inspect.CO_ASYNC_GENERATOR else None
        )


def pytest_configure(config):
    config.witness = Witness(json.loads(Path(os.environ["WITNESS_EDITS"]).read_text())["edits"])
    sys.setprofile(config.witness)
    threading.setprofile(config.witness)  # A web framework's test client serves from a thread.


def pytest_runtest_setup(item):
    sys.setprofile(item.config.witness)  # A test may have taken the hook for itself.


def pytest_unconfigure(config):
    sys.setprofile(None)
    seen = [os.path.relpath(path, _ROOT) for (path, _), _ in config.witness.calls]
    found = config.witness.contradictions
    report = {"seen": seen, "contradictions": found["returns"] | found["parameters"]}
    Path(os.environ["WITNESS_OUT"]).write_text(json.dumps(report))
