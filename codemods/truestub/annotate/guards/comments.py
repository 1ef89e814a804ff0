"""Comments by which an author has opted out, or has already typed the function."""

from __future__ import annotations

import re

from truestub.annotate.outcomes import Reason
from truestub.editing.header import Header
from truestub.index.scopes import Function, Module

_RETURN_RULES = rb"noqa:[\w\s,]*\bANN(?:2\d{0,2})?\b"
_OPT_OUT = re.compile(
    rb"(?im)#\s*(?:truestub:\s*skip\b|%s|noqa(?![:\w])|type:\s*ignore\[[^\]]*no-untyped-def)"
    % _RETURN_RULES
)
_FILE_OPT_OUT = re.compile(rb"#\s*(?:ruff|flake8):\s*%s" % _RETURN_RULES)
_TYPE_COMMENT = re.compile(rb"#\s*type:(?!\s*ignore)")


def file_opts_out(module: Module) -> Reason | None:
    if _FILE_OPT_OUT.search(module.source.data):
        return Reason("opted-out", "the file turns off the rule for missing return annotations")
    return None


def comment_objects(function: Function, header: Header) -> Reason | None:
    source, node = function.module.source, function.node
    first = min(each.lineno for each in (node, *node.decorator_list))
    end = source.line_start(source.line_at(header.colon) + 1)
    if _OPT_OUT.search(source.data, source.line_start(first), end):
        return Reason("opted-out", "a comment on its signature opts out")
    if _TYPE_COMMENT.search(source.data, header.start, source.start(node.body[0])):
        return Reason("type-comment", "a type comment already gives its signature")
    return None
