"""The edits that may be behind a checker's error, likeliest first."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.verify.inputs import Input, Inputs, Role, Written
from truestub.annotate.verify.lines import is_in_header, parts_on
from truestub.checkers.verifiers import Complaint
from truestub.emit.assignments import Assignment
from truestub.emit.edits import Edit
from truestub.index.scopes import Function, Module, Scope, enclosing
from truestub.index.syntax import parameters

Suspect = tuple[Edit, ...]  # Several, if it takes them all to leave a function unchecked.
_Ranked = Iterator[tuple[int, Suspect]]

_OF_RESULT = re.compile(r"(?i)(?<!func-)return|empty-body|no-any-return")
_OF_BEING_TYPED = re.compile(r"no-untyped|var-annotated")
_OF_ARGUMENTS = re.compile(r"arg-type|call-|Argument|CallIssue|ignore|Ignore|type-var")
_OF_ARGUMENT = re.compile(r"arg-type|reportArgumentType")
_OF_ASSIGNMENT = re.compile(r"(?i)assignment|-item")
_METHOD = re.compile(r'Argument \S+ to "(\w+)" of "(\w+)"')
_POSITION = re.compile(r"(?:Argument|Parameter) (\d+)")
_WORD = re.compile(r"\w+")
_AS_REPORTED = {n: n.lower() for n in ("Dict", "FrozenSet", "List", "Set", "Tuple", "Type")}
_AS_REPORTED["Optional"] = "None"
# What is added to a suspect's distance from the error.
_UNTOLD, _NAMESAKE, _UNLIKELY = 3, 2, 8


class Blame:
    """With `is_all_typed`, every function has annotations, whichever edits are withdrawn."""

    def __init__(self, edits: Sequence[Edit], evaluator: Evaluator, is_all_typed: bool) -> None:
        self._edits, self._index, self._inputs = edits, evaluator.index, Inputs(evaluator)
        self._is_all_typed = is_all_typed
        self._by_name: defaultdict[str, list[Edit]] = defaultdict(list)
        self._by_function: defaultdict[Scope, list[Edit]] = defaultdict(list)
        for edit in edits:
            place = edit.function
            self._by_function[getattr(place, "implementation", place)].append(edit)
            self._by_name[edit.function.name].append(edit)

    def near(self, error: Complaint, reads_bare_functions: bool) -> list[Suspect]:
        said, ranks = _Message(error), dict[Suspect, int]()
        if module := self._module(error):
            for rank, suspect in self._near(module, said, reads_bare_functions):
                if suspect:
                    ranks[suspect] = min(rank, ranks.get(suspect, rank))
        return sorted(ranks, key=lambda each: (ranks[each], said.precedence(each)))

    def far(self, error: Complaint) -> Iterator[Suspect]:
        """Every edit, beginning with those that the error's file may use."""
        said, groups, seen = _Message(error), [self._edits], set[Edit]()
        if module := self._module(error):
            names = dict.fromkeys(_WORD.findall(f"{error.message} {module.source.data.decode()}"))
            named = [edit for name in names for edit in self._by_name.get(name, ())]
            groups.insert(0, [*named, *(e for e in self._edits if e.function.module is module)])
        for group in groups:
            new = [each for each in dict.fromkeys(group) if each not in seen]
            seen.update(new)
            new.sort(key=lambda each: (not said.tells(each), said.precedence((each,))))
            yield from ((each,) for each in new)

    def doubts(self, error: Complaint, edit: Edit) -> bool:
        """False if the edit only has a function checked, and so may well be true."""
        return not _OF_BEING_TYPED.search(error.code) and _Message(error).tells(edit)

    def _module(self, error: Complaint) -> Module | None:
        is_source = error.path.suffix in (".py", ".pyi") and error.path.is_file()
        module = self._index.load_file(error.path) if is_source else None
        return module if isinstance(module, Module) else None

    def _near(self, module: Module, said: _Message, reads_bare: bool) -> _Ranked:
        line = said.error.line
        scope = module.scope_at(line)
        yield from ((0, (each,)) for each in self._named_parameters(said))
        if isinstance(scope, Function) and is_in_header(scope, line):
            yield from self._in_header(scope, said)
            nodes = [*scope.node.decorator_list, scope.node.args]
            yield from self._flowing_into(scope.parent, nodes, said, reads_bare)
            if scope.node.body[0].lineno > line:
                return
        code = said.error.code
        for each in enclosing(scope):
            is_first = _OF_BEING_TYPED.search(code) or not reads_bare
            yield (-3 if is_first else _UNLIKELY), self._all_of(each)
        for edit in self._by_function[scope]:
            is_asked = edit.parameter is None and _OF_RESULT.search(code)
            yield (-2 if is_asked else _UNLIKELY + 1), (edit,)
        yield from self._flowing_into(scope, parts_on(scope, line), said, reads_bare)

    def _named_parameters(self, said: _Message) -> Iterator[Edit]:
        """Of a method that is called in a way that the code does not show, as by `@instance`."""
        called = _METHOD.search(said.error.message)
        for edit in self._by_name.get(called[1], ()) if called else ():
            owner = edit.function.owner
            if called and owner and owner.name == called[2] and said.doubt(edit) < 0:
                yield edit

    def _in_header(self, function: Function, said: _Message) -> _Ranked:
        for edit in self._by_name[function.name]:
            other, owner = edit.function, edit.function.owner
            is_related = other.module is function.module or (owner and owner.name in said.words)
            distance = 0 if other is function else 1 if is_related else _UNLIKELY
            is_asked = (
                other is function and not edit.parameter and _OF_RESULT.search(said.error.code)
            )
            yield (-2 if is_asked else distance + said.doubt(edit)), (edit,)
        yield 2, self._all_of(function)

    def _flowing_into(
        self, scope: Scope, nodes: Sequence[ast.AST], said: _Message, reads_bare: bool
    ) -> _Ranked:
        module, code = scope.module, said.error.code
        for input_, distance in self._inputs.of(scope, nodes, is_loose=True).items():
            if input_.role is Role.WRITER and isinstance(input_.function, Function):
                is_likely = "None" in said.words or not reads_bare
                yield distance + (1 if is_likely else _UNLIKELY), self._all_of(input_.function)
                continue
            if input_.role is Role.ARGUMENTS and not _OF_ARGUMENTS.search(code):
                distance += _UNLIKELY
            for edit in self._edits_of(input_):
                if isinstance(input_.function, str):
                    owner = edit.function.owner
                    is_known = owner and owner.name.encode() in module.source.data
                    yield (
                        distance + said.doubt(edit) + (_NAMESAKE if is_known else _UNLIKELY),
                        (edit,),
                    )
                elif input_.role is Role.ARGUMENTS and said.doubt(edit) < 0 and not distance:
                    # It is refuted. To leave the caller unchecked would hide that.
                    yield -4, (edit,)
                else:
                    yield distance + said.doubt(edit), (edit,)

    def _edits_of(self, input_: Input) -> list[Edit]:
        function, role = input_
        if isinstance(function, Written):
            named = (each for each in self._by_name.get(function.name, ()))
            return [each for each in named if _written_by(each) == function]
        if isinstance(function, str):
            named = (each for each in self._by_name.get(function, ()))
            edits = [each for each in named if each.function.owner or _written_by(each)]
        else:
            edits = self._by_function.get(function, [])
        if role is Role.ARGUMENTS:
            return [each for each in edits if each.parameter]
        wanted = None if role is Role.RESULT else role
        return [each for each in edits if role is Role.VALUE or each.parameter == wanted]

    def _all_of(self, scope: Scope) -> Suspect:
        """The edits that turn a bare function into a typed one."""
        if not isinstance(scope, Function) or scope.node.returns or self._is_all_typed:
            return ()
        is_bare = not any(each.annotation for each in parameters(scope.node))
        return tuple(self._by_function[scope]) if is_bare else ()


class _Message:
    def __init__(self, error: Complaint) -> None:
        self.error = error
        self.words = set(_WORD.findall(error.message))
        self._position = _POSITION.search(error.message)

    def tells(self, edit: Edit) -> bool:
        """Whether it has a class from the edit's type."""
        names = type_names(edit)
        if names == {"None"}:  # Half of all messages have that word.
            return bool(re.search(r'"None"(?! of)|-> None|not return', self.error.message))
        return bool((names - {"None"}) & self.words) or (
            "None" in names and self.error.code.startswith("reportOptional")
        )

    def doubt(self, edit: Edit) -> int:
        function = edit.function
        is_called = function.name in self.words or (
            function.owner is not None and function.owner.name in self.words
        )
        is_named = f'"{edit.parameter}"' in self.error.message
        if self._position and edit.parameter:
            own = [
                each.arg for each in parameters(function.node) if each.arg not in ("self", "cls")
            ]
            is_named |= own[int(self._position[1]) - 1 :][:1] == [edit.parameter]
        return _UNTOLD * (not self.tells(edit)) - (is_called and is_named)

    def precedence(self, suspect: Suspect) -> tuple[bool, bool, int]:
        """Among equals. A parameter would take along the results that follow from it."""
        names = type_names(suspect[0])
        return len(suspect) == 1, suspect[0].parameter is not None, -len(names & self.words)


def refutes(error: Complaint, edit: Edit) -> bool:
    """Whether the error says that a value of another type gets to the edit's site."""
    if isinstance(edit.function, Assignment):
        return bool(_OF_ASSIGNMENT.search(error.code))
    if edit.parameter:
        return bool(_OF_ARGUMENT.search(error.code)) and _Message(error).doubt(edit) < 0
    is_inside = edit.function.module.scope_at(error.line) is edit.function
    return is_inside and error.code in ("return-value", "return", "reportReturnType")


def _written_by(edit: Edit) -> Written | None:
    place = edit.function
    is_variable = isinstance(place, Assignment)
    return Written(place.parent, place.node.lineno, place.name) if is_variable else None


def type_names(edit: Edit) -> set[str]:
    """The words by which a checker's message would mention the edit's type."""
    written = {each.rpartition(".")[2] for each in edit.spelling.names} - {"Any", "Union"}
    names = {_AS_REPORTED.get(each, each) for each in written}
    owner = edit.function.owner
    return names | ({owner.name} if owner and "Self" in names else set())
