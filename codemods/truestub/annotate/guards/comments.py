"""Comments by which an author has opted out, or has already typed the function."""

from __future__ import annotations

import re
from functools import lru_cache

from truestub.emit.header import find_header
from truestub.index.scopes import Function, Module
from truestub.index.syntax import first_line
from truestub.model.codes import Reason

_RULES = rb"noqa:[\w\s,]*\bANN(?:%s\d{0,2})?\b"  # ANN2xx is for results, ANN0xx for parameters.
_OPT_OUT = rb"(?im)#\s*(?:truestub:\s*skip\b|%s|noqa(?![:\w])|type:\s*ignore\[[^\]]*no-untyped-def)"
_FILE_OPT_OUT = rb"#\s*(?:ruff|flake8):\s*%s"
TYPE_COMMENT = re.compile(rb"#\s*type:(?!\s*ignore)")


@lru_cache(maxsize=4)
def file_opts_out(module: Module, for_parameters: bool = False) -> bool:
    rules = _RULES % (b"0" if for_parameters else b"2")
    return bool(re.search(_FILE_OPT_OUT % rules, module.source.data))


def opts_out(function: Function, for_parameters: bool = False) -> Reason | None:
    source, node = function.module.source, function.node
    rules = _RULES % (b"0" if for_parameters else b"2")
    if file_opts_out(function.module, for_parameters):
        return Reason("opted-out", "the file turns off the rule for such missing annotations")
    end = source.line_start(source.line_at(find_header(source, node).colon) + 1)
    if re.compile(_OPT_OUT % rules).search(source.data, source.line_start(first_line(node)), end):
        return Reason("opted-out", "a comment on its signature opts out")
    return None


def has_type_comment(function: Function) -> bool:
    source, node = function.module.source, function.node
    if not TYPE_COMMENT.search(source.data, source.start(node), source.end(node)):
        return False  # Spares the parsing of its body.
    return bool(TYPE_COMMENT.search(source.data, source.start(node), source.start(node.body[0])))
