"""The errors that a choice among the edits brings, told apart from those that were there."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.plans import FilePlan
from truestub.annotate.verify.checking import Checking
from truestub.annotate.verify.lines import header_start, original_lines
from truestub.checkers.verifiers import Complaint
from truestub.emit.edits import Edit


class Place(NamedTuple):
    checker: str
    path: Path
    line: int  # In the file as it was planned for.
    code: str


_Errors = Mapping[Place, list[Complaint]]


class Trials:
    """`texts` are what the files hold where the plans change nothing."""

    def __init__(
        self, checking: Checking, plans: Sequence[FilePlan], texts: Mapping[Path, bytes]
    ) -> None:
        self._checking, self._texts = checking, texts
        self._plans = {each.module.path: each for each in plans}
        self._drafts: dict[Path, tuple[list[Edit], bytes, Callable[[int], int]]] = {}
        self._before = self.errors({edit for plan in plans for edit in plan.edits})

    def new_errors(self, withdrawn: Set[Edit]) -> dict[Place, Complaint]:
        return dict(_new_among(self.errors(withdrawn), self._before))

    def errors(self, withdrawn: Set[Edit]) -> _Errors:
        for path, plan in self._plans.items():
            edits, source = plan.file_edits(withdrawn), plan.module.source
            if path not in self._drafts or self._drafts[path][0] != edits.edits:
                splices = edits.splices(wraps=True)
                text = source.encode(source.spliced(splices)) if splices else source.raw
                self._drafts[path] = [*edits.edits], text, original_lines(plan.module, splices)
        found = defaultdict(list)
        drafts = {path: text for path, (_, text, _) in self._drafts.items()}
        for each in self._checking.errors({**self._texts, **drafts}):
            line = each.line
            if each.path in self._drafts:
                line = header_start(self._plans[each.path].module, self._drafts[each.path][2](line))
            found[Place(each.checker, each.path, line, each.code)].append(each._replace(line=line))
        return found


def _new_among(after: _Errors, before: _Errors) -> Iterator[tuple[Place, Complaint]]:
    """An old error may be worded anew, so only a place with more of one code has a new one."""
    for place, errors in after.items():
        old = Counter(each.message for each in before.get(place, ()))
        if len(errors) > old.total():
            yield place, next((each for each in errors if each.message not in old), errors[-1])
