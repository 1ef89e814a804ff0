"""Sample the calls of the project's functions, and log each type that is new for its place."""

from __future__ import annotations

import dis
import functools
import gc
import hashlib
import os
import weakref
from io import FileIO
from types import CodeType, FrameType
from typing import Any, Iterable

from .frames import variables
from .log import Log
from .shapes import Shape, Shapes, attributes, qualname

TAKES, RETURNS, YIELDS, IS_SENT = "takes", "returns", "yields", "is sent"
ATTRIBUTE, LOCAL, GLOBAL = "attribute", "local", "global"

_IS_FUNCTION, _HAS_ARGS, _HAS_KEYWORDS, _GENERATOR, _COROUTINE, _ASYNC_GENERATOR = (
    *(0x1, 0x4, 0x8, 0x20, 0x80, 0x200),
)
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")
_INSTALLED = {"site-packages", "dist-packages"}
_FILLABLE = {id(list), id(dict), id(set)}
_MOST_SHAPES = 64  # For one place.
_MOST_UNDER_WAY = 10_000
_BACK_OFF = 1.3  # The gap between samples grows by this while they bring nothing new.
_LONGEST_GAP = 1_000
_STATE_SAMPLES = 6  # Variables and attributes cost more, so they are given up on sooner.


Fact = Any  # What happened, the name of the place, and the shapes that were seen there.


class Watch:
    """One function of the project."""

    def __init__(self, code: CodeType, path: str) -> None:
        self.place = (path, code.co_firstlineno, code.co_name)
        self.skip = 0  # The number of calls to let pass before the next sample.
        self.gap, self.state_samples = 0.2, _STATE_SAMPLES
        self.seen: dict[tuple[str, str], set[Shape]] = {}
        flags, names = code.co_flags, code.co_varnames
        count = code.co_argcount + code.co_kwonlyargcount
        self.named = names[:count]
        self.rest = names[count] if flags & _HAS_ARGS else None
        self.keywords = names[count + bool(self.rest)] if flags & _HAS_KEYWORDS else None
        self.is_method = names[:1] == ("self",)
        self.is_generator = bool(flags & (_GENERATOR | _ASYNC_GENERATOR))
        self.is_async = bool(flags & (_COROUTINE | _ASYNC_GENERATOR))
        self.shares_locals = "locals" in code.co_names or "vars" in code.co_names
        self.receivers = _receivers(code) if self.is_generator else ()


class Recorder:
    def __init__(self, root: str, log: Log) -> None:
        self._root, self.log = os.path.join(os.path.realpath(root), ""), log
        self.shapes = Shapes(log, self._place, self.relative)
        self._relative_paths = functools.lru_cache(maxsize=8192)(self._find_relative)
        self._real_folders = functools.lru_cache(maxsize=1024)(os.path.realpath)
        self._sources: set[str] = set()
        self._watchers: dict[int, object] = {}
        self._places: dict[tuple[str, int, str, bytes], Watch] = {}
        self.watches: dict[int, Watch | None] = {}  # By the `id` of a code object.
        self.under_way: dict[int, tuple[Watch, list[Fact]]] = {}  # By that of a frame.

    def watch(self, code: CodeType) -> Watch | None:
        key = id(code)
        if key not in self.watches:
            path, found = self.relative(code.co_filename), None
            if path and self._announce(path):
                if code.co_flags & _IS_FUNCTION and code.co_name not in _COMPREHENSIONS:
                    place = (path, code.co_firstlineno, code.co_name, code.co_code)
                    if (found := self._places.get(place)) is None:
                        found = self._places[place] = Watch(code, path)
            self.watches[key] = found
            self._watchers[key] = weakref.ref(code, functools.partial(self.watches.pop, key))
        return self.watches[key]

    def start(self, watch: Watch, frame: FrameType, is_first: bool) -> None:
        """Take a sample, of a call or of a generator going on. It counts once it ends well."""
        watch.gap = min(watch.gap * _BACK_OFF, _LONGEST_GAP)
        watch.skip, facts = int(watch.gap), []
        if is_first:
            values, shapes = variables(frame, watch.shares_locals), self.shapes
            named = watch.named[watch.is_method :]
            facts = [(TAKES, name, shapes.of(values[name])) for name in named]
            if watch.rest:
                facts.append((TAKES, watch.rest, shapes.of_items(values[watch.rest])))
            if watch.keywords:
                items = values[watch.keywords].values()
                facts.append((TAKES, watch.keywords, shapes.of_items(items)))
        elif id(frame) in self.under_way:
            return
        if len(self.under_way) > _MOST_UNDER_WAY:  # Coroutines that were dropped half way.
            self.under_way.clear()
        self.under_way[id(frame)] = watch, facts

    def end(self, frame: FrameType, event: str | None, value: object) -> None:
        """`event` is `RETURNS`, `YIELDS`, or None where only the arguments count."""
        try:
            if event == YIELDS and self.under_way[id(frame)][0].is_async:
                if qualname(type(value)) != "async_generator_wrapped_value":
                    return  # It only awaits.
                [value] = gc.get_referents(value)
            self._end(frame, event, value)
        except Exception:  # No error of the tracer may reach the program.
            pass

    def _end(self, frame: FrameType, event: str | None, value: object) -> None:
        watch, facts = self.under_way.pop(id(frame))
        if self.watches.get(id(frame.f_code)) is not watch:
            return
        if event == RETURNS and value is NotImplemented:
            facts = []  # It has declined its argument.
        if event:
            facts.append((event, "", self.shapes.of(value)))
        has_news = self._keep(watch, facts, frame)
        if watch.receivers or has_news or watch.state_samples > 0:
            watch.state_samples -= 1
            if self._keep(watch, self._state(watch, frame), None):
                has_news, watch.state_samples = True, _STATE_SAMPLES
        if has_news:
            watch.gap, watch.skip = 0.2, 0

    def _state(self, watch: Watch, frame: FrameType) -> Iterable[Fact]:
        values, of = variables(frame, watch.shares_locals), self.shapes.of
        names, shared = frame.f_code.co_names, frame.f_globals
        for name, value in values.items():
            if name in watch.receivers:
                yield IS_SENT, "", of(value)
            elif id(type(value)) in _FILLABLE and value and name not in watch.named:
                yield LOCAL, name, of(value)
        for name in names:
            if id(type(shared.get(name))) in _FILLABLE and name[:2] != "__":
                yield GLOBAL, name, of(shared[name])
        if watch.is_method and "self" in values:
            for name, value in attributes(values["self"], names).items():
                yield ATTRIBUTE, name, of(value)

    def _keep(self, watch: Watch, facts: Iterable[Fact], call: FrameType | None) -> bool:
        new = []
        for event, name, shapes in facts:
            seen = watch.seen.get((event, name))
            if seen is None:
                seen = watch.seen[event, name] = set()
            for shape in shapes:
                if shape not in seen and len(seen) < _MOST_SHAPES:
                    seen.add(shape)
                    new.append((event, name, shape))
        if new:
            context = self._context(watch, facts, call) if call else {}
            self.log.add({"function": watch.place, "saw": new, **context})
        return bool(new)

    def _context(self, watch: Watch, facts: Iterable[Fact], frame: FrameType) -> dict[str, object]:
        """Where in the project the call was made, and the classes of all that it was given."""
        shapes = [each for event, _, found in facts if event == TAKES for each in found]
        if watch.is_method:
            shapes += self.shapes.of(variables(frame, watch.shares_locals).get("self"), 0)
        caller = frame.f_back
        while caller and not self.relative(caller.f_code.co_filename):
            caller = caller.f_back
        place = (self.relative(caller.f_code.co_filename), caller.f_lineno) if caller else None
        return {"from": place, "given": list(dict.fromkeys(shapes))}

    def _place(self, code: CodeType) -> tuple[str, int, str] | None:
        found = self.watch(code)
        return found.place if found else None

    def relative(self, path: str) -> str | None:
        return self._relative_paths(path) if path.endswith(".py") else None

    def _find_relative(self, path: str) -> str | None:
        folder, name = os.path.split(os.path.abspath(path))
        real = os.path.join(self._real_folders(folder), name)
        parts = real[len(self._root) :].split(os.sep)
        is_own = real.startswith(self._root) and _INSTALLED.isdisjoint(parts)
        return "/".join(parts) if is_own else None

    def _announce(self, path: str) -> bool:
        """Log which version of a file is running."""
        if path not in self._sources:
            try:
                with FileIO(self._root + path) as stream:
                    self.log.add({"source": path, "digest": digest(stream.readall())})
            except OSError:
                return False
            self._sources.add(path)
        return True


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _receivers(code: CodeType) -> tuple[str, ...]:
    """The variables that are set by `x = yield`, and in no other way. No hook shows that value."""
    sent: set[str] = set()
    other, previous = set(code.co_varnames[: code.co_argcount]), ["", ""]
    for each in dis.get_instructions(code) if code.co_nlocals else ():
        if each.opname.startswith(("STORE_FAST", "STORE_DEREF")):
            is_sent = previous[1] == "YIELD_VALUE" and previous[0] != "SEND"
            name = each.argval[0] if type(each.argval) is tuple else each.argval
            (sent if is_sent else other).add(name)
        if each.opname not in ("RESUME", "EXTENDED_ARG"):
            previous = [previous[1], each.opname]
    return tuple(sent - other)
