"""Decide all open sites together, and revisit one only when something that it read has changed.

Sites are weighed in waves, and a wave's decisions take effect together, so the order of files does
not matter. A decision is final. Dearer kinds of work wait until the cheaper ones have run dry:

1. a wave of parameters,
2. a wave of results, or else one of variables,
3. a round of questions to pyrefly,
4. a fresh look at the values that depend on each other, as a second run would take,
5. the next stage, at which weaker evidence is heard.
"""

from __future__ import annotations

import ast
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.infer.expressions import Facts
from truestub.annotate.infer.memo import Table
from truestub.annotate.pyrefly.oracle import PyreflyOracle
from truestub.annotate.solver import parameters
from truestub.annotate.solver.results import Results
from truestub.annotate.stages import Stage
from truestub.annotate.subjects import Context
from truestub.annotate.usage.arrivals import Arrivals
from truestub.annotate.variables import weighing
from truestub.annotate.variables.candidates import Candidate
from truestub.index.scopes import Function
from truestub.model.evidence import Bound, Evidence
from truestub.model.names import Name
from truestub.model.sites import Site
from truestub.model.types import Unknown, first_unknown
from truestub.project.progress import Progress

Step = tuple[int, ...]  # How often the work of kinds 5, 4, 3 and 2 has been done, in that order.
OpenParameter = tuple[Function, ast.arg]
_TOO_DEEP = Unknown("its expressions nest too deeply to follow", "too-complex")


class Decision(NamedTuple):
    """A known type for a result, which a guard or the lack of a name may still have refused."""

    step: Step
    evidence: Evidence
    is_written: bool


class Worklist:
    """`record` is told of each answer, and says whether that closes the site."""

    def __init__(
        self,
        facts: Facts,
        context: Context,
        oracle: PyreflyOracle | None,
        record: Callable[[Function, Evidence], bool],
        after_waves: Callable[[Step], None],
        progress: Progress,
    ) -> None:
        self._facts, self._oracle, self._record, self._progress = facts, oracle, record, progress
        self._after_waves = after_waves
        self._context, self._rules = context, Results(context)
        self._evaluator = Evaluator(facts, self._rules.weigh, oracle)
        self._arguments = Table[OpenParameter, Evidence](facts.memo, decides_sites=True)
        self._results: dict[Function, int] = {}  # The open ones, each with its place in the order.
        self._parameters: dict[OpenParameter, int] = {}
        self._assignments = Table[Candidate, Evidence](facts.memo, decides_sites=True)
        self._variables: dict[Candidate, int] = {}
        self._given: deque[Decision] = deque()
        self._kept: dict[Name, Function] = {}
        self._has_learnt = False
        self._later_steps = itertools.count(len(Stage))
        self.decisions: list[Decision] = []

    @cached_property
    def _for_parameters(self) -> tuple[Evaluator, Arrivals]:
        """Parameters go by our own analysis alone."""
        evaluator = Evaluator(self._facts, self._rules.weigh)
        return evaluator, Arrivals(evaluator)

    def solve(
        self,
        results: Sequence[Function],
        arguments: Sequence[OpenParameter] = (),
        kept: Iterable[Function] = (),
        given: Iterable[Decision] = (),
        variables: Sequence[Candidate] = (),
    ) -> None:
        """`given` are an earlier run's decisions, each of which takes effect at its step.

        The `kept` ones among `results` are not weighed: what is given for them is recorded.
        """
        self._kept = {each.ref: each for each in kept}
        self._results = {each: number for number, each in enumerate(results)}
        self._parameters = {each: number for number, each in enumerate(arguments)}
        self._given = deque(sorted(given, key=lambda each: each.step))
        self._evaluator.results.stale += results
        self._arguments.stale += arguments
        self._variables = {each: number for number, each in enumerate(variables)}
        self._facts.signatures.open_variables = {each.write: each.site for each in variables}
        self._assignments.stale += variables
        for number, stage in enumerate(self._context.stages_to_run):
            self._context.stages.advance(stage)
            tables = (self._evaluator.results, self._arguments, self._assignments)
            if not number or self._given or any(each.stale for each in tables):
                self._passes((number,))

    def reopen(self, functions: Sequence[Function]) -> bool:
        """Try their sites again, after the last stage. True if that decides any."""
        signatures, count = self._facts.signatures, len(self._facts.signatures.decided)
        for each in (each for each in functions if not signatures.result(each)):
            self._results.setdefault(each, len(self._results) + count)
            self._evaluator.results.stale.append(each)
        chosen = set(functions)
        self._arguments.stale += (each for each in self._parameters if each[0] in chosen)
        self._passes((next(self._later_steps),))
        return len(signatures.decided) > count

    def _passes(self, outer: Step) -> None:
        for number in itertools.count():
            self._has_learnt = False
            self._rounds((*outer, number))
            if number and not self._has_learnt and not self._expects(outer):
                return
            self._facts.memo.forget_cycles()

    def _rounds(self, outer: Step) -> None:
        for number in itertools.count():
            self._waves((*outer, number))
            self._after_waves((*outer, number))
            is_open = bool(self._results or self._parameters or self._variables)
            if self._oracle and is_open and self._oracle.has_questions():
                self._progress.show("Asking pyrefly")
                self._oracle.reveal()
                self._has_learnt = True
            elif not self._expects(outer):
                return

    def _waves(self, outer: Step) -> None:
        for number in itertools.count():
            while self._arguments.stale:
                self._decide_parameters()
            has_changed = self._decide_results((*outer, number))
            has_changed = has_changed or self._decide_variables()
            self._has_learnt |= has_changed
            if not has_changed and not self._expects(outer):
                return

    def _expects(self, outer: Step) -> bool:
        return bool(self._given) and self._given[0].step[: len(outer)] == outer

    def _decide_parameters(self) -> None:
        stale, self._arguments.stale = self._arguments.stale, []
        due = sorted({e for e in stale if e in self._parameters}, key=self._parameters.__getitem__)
        found = [self._parameter(*each) for each in self._progress.over("Parameters", due)]
        for (function, arg), evidence in zip(due, found, strict=True):
            if self._record(function, evidence):
                del self._parameters[function, arg]
                self._publish(evidence)

    def _decide_results(self, step: Step) -> bool:
        """Whether anything has changed that another site may have read."""
        table = self._evaluator.results
        stale, table.stale = table.stale, []
        due = [each for each in set(stale) if each in self._results and each.ref not in self._kept]
        due.sort(key=self._results.__getitem__)
        found = {each: self._result(each) for each in self._progress.over("Results", due)}
        has_changed = self._oracle is not None and self._oracle.vet(self._evaluator)
        while self._given and self._given[0].step == step:
            _, evidence, is_written = self._given.popleft()
            if evidence.site.owner in self._kept:
                found[self._kept[evidence.site.owner]] = evidence
            elif is_written:
                self._publish(evidence)
                has_changed = True
        for function in sorted(found.keys() & self._results.keys(), key=self._results.__getitem__):
            evidence = found[function]
            if is_written := self._record(function, evidence):
                del self._results[function]
                self._publish(evidence)
                has_changed = True
            if not first_unknown(evidence.type):
                self.decisions.append(Decision(step, evidence, is_written))
        return has_changed

    def _decide_variables(self) -> bool:
        table = self._assignments
        stale, table.stale = table.stale, []
        due = sorted({e for e in stale if e in self._variables}, key=self._variables.__getitem__)
        found = [(each, self._variable(each)) for each in self._progress.over("Variables", due)]
        written = [
            (each, evidence) for each, evidence in found if self._record(each.place, evidence)
        ]
        for candidate, evidence in written:
            del self._variables[candidate]
            self._publish(evidence)
        return bool(written)

    def _variable(self, key: Candidate) -> Evidence:
        table, arguments = self._assignments, (key, self._context, self._evaluator)
        try:
            found = table.get(key, key.slot.owner, None, weighing.weigh, *arguments)
        except RecursionError:
            return Evidence(key.site, _TOO_DEEP, Bound.EXACTLY)
        return found._replace(depends_on=table.sites(key))

    def _publish(self, evidence: Evidence) -> None:
        if evidence.source == "records" and evidence.site.name:
            evidence = evidence._replace(type=Unknown("each keyword has a type of its own"))
        self._facts.signatures.decide(evidence.site, evidence.type)
        self._has_learnt = True
        if self._oracle:
            self._oracle.note(evidence.site, evidence.type)

    def _result(self, function: Function) -> Evidence:
        try:
            found = self._evaluator.proposal(function)
        except RecursionError:
            return Evidence(Site.in_signature(function.ref), _TOO_DEEP, Bound.EXACTLY)
        return found._replace(depends_on=self._evaluator.results.sites(function))

    def _parameter(self, function: Function, arg: ast.arg) -> Evidence:
        key = (function, arg)
        try:
            found = self._arguments.get(
                key,
                function.outermost,
                None,
                parameters.weigh,
                *key,
                self._context,
                *self._for_parameters,
            )
        except RecursionError:
            return Evidence(Site.in_signature(function.ref, arg.arg), _TOO_DEEP, Bound.EXACTLY)
        return found._replace(depends_on=self._arguments.sites(key))
