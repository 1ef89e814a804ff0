"""Find the parts of a header that `ast` does not record, and split those that are too long."""

import ast
from pathlib import Path

import pytest

from truestub.emit.header import find_parameters
from truestub.emit.layout import Layout
from truestub.emit.splitting import parameter_lines, result_lines
from truestub.project.source import Source

EXPRESSIONS = [
    *("(1)", "(1,)", "((1), (2))", "((1, 2))", "()", "[*a, (b), 'é,)']", "{1: (2), **c}"),
    *("x[a,]", "x[(a, b)]", "x[(a), (b)]", "x[*a]", "x[()]", "x[a:b, c]", "(x)[y[a, b], [c, d]]"),
    *("(a | b) | (c) | d['|']", "f(a, k=(1), *b, **c)", "f(a for a in b)", "(f)([1, 2],)", "f()"),
    *("lambda a, b=1, *c: (a, b)", "[a := 1, 2]", "'#' if a else ':'", "-x[1, 2]"),
]


def parameter_list(text):
    source = Source(Path("m.py"), text.encode())
    found = find_parameters(source, source.parse().body[0])
    return found, [source.data[each.start : each.end].decode() for each in found.items]


@pytest.mark.parametrize("value", EXPRESSIONS)
@pytest.mark.parametrize("comma", ["", ","])
def test_an_item_runs_from_comma_to_comma(value, comma):
    written = [f"a: ({value})", "/", f"b={value}", "* rest", f"c: int = {value}"]
    found, texts = parameter_list(f"def f({', '.join(written)}{comma}) -> ({value}): ...")
    assert texts == written
    assert found.has_trailing_comma == bool(comma)


def test_a_comment_goes_with_the_item_before_it():
    found, texts = parameter_list(
        "def f(  # a, (\n  # b\n  x=(1  # inside\n  )  # c\n  , *,  # d\n  y\n  # e\n): ..."
    )
    assert texts == ["x=(1  # inside\n  )", "*", "y"]
    assert found.comments == [("# a, (", False), ("# b", True)]
    comments = [each.comments for each in found.items]
    assert comments == [[("# c", False)], [("# d", False)], [("# e", True)]]


@pytest.mark.parametrize("value", EXPRESSIONS)
@pytest.mark.parametrize("width", [1, 16, 24])
def test_splitting_changes_no_meaning(value, width):
    def tree(*lines):
        return ast.dump(ast.parse("\n".join(lines) + " ..."))

    layout = Layout(width, "    ")
    for text in (f"name={value}", f"*name: {value}", f"name: {value} = {value}"):
        assert tree("def f(", *parameter_lines(text, "", layout), "):") == tree(f"def f({text}):")
    expected = tree(f"def f() -> {value}:")
    assert tree(*result_lines("def f()", value, "", layout)) == expected
    assert tree("def f(", *result_lines(")", value, "", layout)) == expected
