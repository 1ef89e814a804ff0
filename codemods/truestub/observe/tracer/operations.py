"""Find the instructions of a function that may enter native code."""

from __future__ import annotations

import dis
from types import CodeType

from .stacks import depths, stack_start

CALL, SPREAD, GET, SET, OPERATOR, SET_ITEM = "call", "spread", "get", "set", "operator", "set item"

_BINARY = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "@": "matmul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "<<": "lshift",
    ">>": "rshift",
    "&": "and",
    "|": "or",
    "^": "xor",
}
# With the number of operands.
_SPECIAL = {
    "BINARY_SUBSCR": ("__getitem__", 2),
    "UNARY_NEGATIVE": ("__neg__", 1),
    "UNARY_INVERT": ("__invert__", 1),
    "BEFORE_WITH": ("__enter__", 1),
    "FOR_ITER": ("__next__", 1),
    "GET_ITER": ("__iter__", 1),
    "CONTAINS_OP": ("__contains__", 2),
}
# Python answers `==` itself if neither side does, so a result shows nothing of that.
_ORDERINGS = {"<": "__lt__", "<=": "__le__", ">": "__gt__", ">=": "__ge__"}


class Operation:
    """Its operands fill the slots from `first` to `end`. At `after`, `result` holds its value."""

    def __init__(self, kind: str, name: str, first: int, end: int) -> None:
        self.kind, self.name, self.first, self.end = kind, name, first, end
        self.keywords: tuple[str, ...] | None = ()  # None if they are the last operand.
        self.after = 0
        self.result: int | None = None
        self.idle = 0  # The times that it has run since it showed something new.
        self.is_resting = False


def operations(code: CodeType) -> dict[int, Operation]:
    """By each offset at which Python may announce one."""
    instructions = list(dis.get_instructions(code))
    heights, base = depths(code, instructions), stack_start(code)
    found: dict[int, Operation] = {}
    keywords: tuple[str, ...] = ()
    offsets: list[int] = []
    for each, following in zip(instructions, instructions[1:]):
        offsets.append(each.offset)
        if each.opname == "EXTENDED_ARG":
            continue
        if each.opname == "KW_NAMES":
            keywords = code.co_consts[each.arg or 0]
        elif each.offset in heights and following.offset in heights:
            before, after = base + heights[each.offset], base + heights[following.offset]
            if operation := _operation(each, before, after):
                operation.after = following.offset
                operation.result = None if operation.kind in (SET, SET_ITEM) else after - 1
                operation.keywords = None if each.opname == "CALL_KW" else keywords
                found.update(dict.fromkeys(offsets, operation))
        keywords = () if each.opname == "CALL" else keywords
        offsets = []
    return found


def _operation(instruction: dis.Instruction, before: int, after: int) -> Operation | None:
    name = instruction.opname
    if name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX"):
        return Operation(SPREAD if name == "CALL_FUNCTION_EX" else CALL, "", after - 1, before)
    if name == "LOAD_ATTR" and before == after:  # Otherwise it loads a method.
        return Operation(GET, instruction.argval, before - 1, before)
    if name == "STORE_ATTR":
        return Operation(SET, instruction.argval, before - 2, before)
    if name == "STORE_SUBSCR":
        return Operation(SET_ITEM, "__setitem__", before - 3, before)
    if name == "DELETE_SUBSCR":
        return Operation(SET_ITEM, "__delitem__", before - 2, before)
    if name == "COMPARE_OP" and instruction.argrepr in _ORDERINGS:
        return Operation(OPERATOR, _ORDERINGS[instruction.argrepr], before - 2, before)
    if name == "BINARY_OP":
        sign = instruction.argrepr
        word = "getitem" if sign == "[]" else "i" * sign.endswith("=") + _BINARY[sign.rstrip("=")]
        return Operation(OPERATOR, f"__{word}__", before - 2, before)
    if name in _SPECIAL:
        return Operation(OPERATOR, _SPECIAL[name][0], before - _SPECIAL[name][1], before)
    return None
