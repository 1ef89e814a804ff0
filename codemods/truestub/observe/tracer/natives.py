"""Record the arguments and the result of each new kind of call into an extension module."""

from __future__ import annotations

import functools
import types
from io import FileIO
from types import CodeType, FrameType
from typing import Any, Sequence

from .extensions import Extensions, Target
from .operations import CALL, GET, OPERATOR, SET, SET_ITEM, SPREAD, Operation
from .recorder import Recorder, digest
from .shapes import class_namespace, mro
from .stacks import read

_MOST_CALLS = 64  # For one target. After that, only a type that is new for its place counts.
_MOST_ARGUMENTS = 32
_BY_BUILTIN = {
    id(each): f"__{each.__name__}__"
    for each in (abs, bool, bytes, float, hash, int, iter, len, next, repr, reversed, str)
}
_ORDERINGS = ("__lt__", "__le__", "__gt__", "__ge__")
_NUMBERS = {id(each) for each in (bool, int, float, complex)}

Begun = Any  # The target, how it is used, and the shapes of the receiver, arguments and keywords.


class Natives:
    def __init__(self, recorder: Recorder, names: Sequence[str]) -> None:
        self._recorder, self._shapes = recorder, recorder.shapes
        self._extensions = Extensions(names)
        self._digest = functools.lru_cache(maxsize=None)(_digest)
        self._calls: dict[str, set[object]] = {}
        self._parts: set[object] = set()

    def path_of(self, frame: FrameType) -> str | None:
        """That of its file, if that is the project's or lies in the extension's own package."""
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__")
        path = self._recorder.relative(file)
        if path or type(module) is not str or not file.endswith(".py"):
            return path
        is_inside = module.partition(".")[0] in self._extensions.packages
        ending = "/__init__.py" if file.endswith("__init__.py") else ".py"
        return module.replace(".", "/") + ending if is_inside else None

    def begin(self, operation: Operation, frame: FrameType) -> Begun | None:
        """Keeps no object, since a C function may act on the count of its references."""
        extensions, kind, name = self._extensions, operation.kind, operation.name
        extensions.update()
        if not extensions.targets or (kind in (GET, SET) and name not in extensions.members):
            return None
        operands = read(frame, operation.first, operation.end)
        keywords: dict[str, object] = {}
        if kind in (GET, SET):
            target = extensions.member(type(operands[-1]), name)
            target, operands = target if target and target.is_property else None, operands[::-1]
        elif kind == SET_ITEM:
            operands = [*operands[1:], operands[0]] if name == "__setitem__" else operands
            target = extensions.member(type(operands[0]), name)
        elif kind == OPERATOR:
            target, operands = self._operator(name, operands)
        else:
            split = _spread(operands) if kind == SPREAD else _listed(operands, operation.keywords)
            if split is None:
                return None
            target, operands = self._callee(split[0][0], split[0][1:])
            keywords = split[1]
        if target is None or len(operands) + len(keywords) > _MOST_ARGUMENTS:
            return None
        return self._described(target, kind, operands, keywords, frame.f_code)

    def _callee(self, callee: Any, arguments: list[Any]) -> tuple[Target | None, list[Any]]:
        extensions = self._extensions
        if type(callee) is types.MethodType:
            callee, arguments = callee.__func__, [callee.__self__, *arguments]
        if id(callee) in extensions.targets:
            return extensions.targets[id(callee)], arguments
        if id(callee) in _BY_BUILTIN and len(arguments) == 1:
            return extensions.member(type(arguments[0]), _BY_BUILTIN[id(callee)]), arguments
        if issubclass(type(callee), (types.BuiltinFunctionType, types.MethodWrapperType)):
            holder = callee.__self__
            cls = holder if issubclass(type(holder), type) else type(holder)
            return extensions.member(cls, callee.__name__), [holder, *arguments]
        return extensions.member(type(callee), "__call__"), [callee, *arguments]

    def _operator(self, name: str, operands: list[Any]) -> tuple[Target | None, list[Any]]:
        """Only where the other operand cannot have been the one that answered."""
        member, cls = self._extensions.member, type(operands[0])
        if len(operands) == 1 or name == "__getitem__":
            return member(cls, name), operands
        if name == "__contains__":
            return member(type(operands[1]), name), operands[::-1]
        if name in _ORDERINGS:
            is_plain = type(operands[1]) is cls or id(type(operands[1])) in _NUMBERS
            return member(cls, name) if is_plain else None, operands
        plain = name.replace("__i", "__", 1)
        reflected, other = plain.replace("__", "__r", 1), type(operands[1])
        if id(cls) in _NUMBERS:
            return member(other, reflected), operands[::-1]
        if other is not cls and id(other) not in _NUMBERS and _has(other, reflected):
            return None, operands
        return member(cls, name if _has(cls, name) else plain), operands

    def _described(
        self,
        target: Target,
        kind: str,
        given: list[Any],
        keywords: dict[str, object],
        code: CodeType,
    ) -> Begun | None:
        of, receiver = self._shapes.of, None
        if target.takes_receiver:
            if not given:
                return None
            first, *given = given
            receiver = self._shapes.name(first if issubclass(type(first), type) else type(first))
        # The keys of a dict that is spread may be the user's data.
        written = _constants(code) if kind == SPREAD and keywords else keywords
        named = tuple((k, tuple(of(v))) for k, v in keywords.items() if k in written)
        use = kind if kind in (GET, SET) else CALL
        arguments = tuple(tuple(of(each)) for each in given)
        return target, use, receiver, arguments, named, len(named) < len(keywords)

    def finish(self, begun: Begun, operation: Operation, frame: FrameType, line: int) -> bool:
        """The call has returned. Say whether it showed anything new."""
        target, use, receiver, arguments, keywords, has_more = begun
        slot = operation.result
        value = read(frame, slot, slot + 1)[0] if slot is not None else None
        result = tuple(self._shapes.of(value))
        calls, call = self._calls.setdefault(target.name, set()), (*begun[1:], result)
        if call in calls or value is NotImplemented:
            return False
        places = (*enumerate(arguments), *keywords, ("", result))
        parts = {(target.name, use, key, each) for key, shapes in places for each in shapes}
        is_full = len(calls) >= _MOST_CALLS
        if is_full and (parts <= self._parts or len(calls) >= 8 * _MOST_CALLS):
            return False
        calls.add(call)
        self._parts |= parts
        record = {"native": target.name, "build": self._digest(target.file), "use": use}
        record.update(on=receiver, arguments=arguments, keywords=dict(keywords), more=has_more)
        self._recorder.log.add({**record, "result": result, "from": (self.path_of(frame), line)})
        return True


def _listed(
    operands: list[Any], names: tuple[str, ...] | None
) -> tuple[list[Any], dict[str, object]]:
    names = operands.pop() if names is None else names
    count = len(operands) - len(names or ())
    return operands[:count], dict(zip(names or (), operands[count:]))


def _spread(operands: list[Any]) -> tuple[list[Any], dict[str, object]] | None:
    """None where the arguments could be had only by running an iterator."""
    callee, arguments, keywords = operands[0], operands[1], operands[2] if operands[2:] else {}
    if (type(arguments) is not tuple and type(arguments) is not list) or type(keywords) is not dict:
        return None
    return [callee, *arguments], {k: v for k, v in keywords.items() if type(k) is str}


def _constants(code: CodeType) -> set[str]:
    groups = (each if type(each) is tuple else (each,) for each in code.co_consts)
    return {each for group in groups for each in group if type(each) is str and each.isidentifier()}


def _has(cls: type, name: str) -> bool:
    return any(name in class_namespace(each) for each in mro(cls))


def _digest(file: str | None) -> str | None:
    try:
        with FileIO(file or "") as stream:
            return digest(stream.readall())
    except OSError:
        return None
