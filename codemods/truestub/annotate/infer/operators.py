"""Arithmetic on the builtin scalars, where the operands settle the result."""

from __future__ import annotations

import ast

from truestub.index.annotations import Annotations
from truestub.model.types import Type, alternatives, is_instance_of

_NUMBERS = ("bool", "int", "float")


def unary(annotations: Annotations, operator: ast.unaryop, operand: Type) -> Type | None:
    name = _scalar(operand)
    if name in ("bool", "int"):
        return annotations.instance("int")
    if name == "float" and not isinstance(operator, ast.Invert):
        return annotations.instance("float")
    return None


def binary(
    annotations: Annotations, left: Type, operator: ast.operator, right: Type
) -> Type | None:
    name = _binary(_scalar(left), operator, _scalar(right))
    return annotations.instance(name) if name else None


def _binary(left: str | None, operator: ast.operator, right: str | None) -> str | None:
    if left in ("str", "bytes"):
        formats = isinstance(operator, ast.Mod)
        joins = isinstance(operator, ast.Add) and right == left
        repeats = isinstance(operator, ast.Mult) and right == "int"
        return left if formats or joins or repeats else None
    if left not in _NUMBERS or right not in _NUMBERS:
        return None
    # `**` is left out: its result depends on the values, as in `2 ** -1` and `(-1) ** 0.5`.
    match operator:
        case ast.Div():
            return "float"
        case ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv() | ast.Mod():
            return "float" if "float" in (left, right) else "int"
        case ast.BitAnd() | ast.BitOr() | ast.BitXor() if left == right == "bool":
            return "bool"
        case ast.BitAnd() | ast.BitOr() | ast.BitXor() | ast.LShift() | ast.RShift():
            return None if "float" in (left, right) else "int"
    return None


def _scalar(type_: Type) -> str | None:
    options = alternatives(type_)
    for names in (("str",), ("bytes",), ("bool",), ("bool", "int"), _NUMBERS):
        if options and all(is_instance_of(option, *names) for option in options):
            return names[-1]
    return None
