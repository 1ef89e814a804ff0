"""Run a pytest test on several ranks, and report its failure as pytest would its own."""

from __future__ import annotations

import contextlib
import inspect
import logging
import os
import pickle
import shlex
import warnings
from typing import Any, NoReturn

import pytest

from .._errors import DistError
from .._settings import SEED
from . import _rank_test
from ._client import Options, launch
from ._events import replay
from ._fixtures import InRanks, Lender
from ._following import Run
from ._host import Host
from ._keys import REPORT, SIZE
from ._pickling import Parcel
from ._reporting import account, aftermath, error_of, original
from ._spawn import DEFAULT_TIMEOUT, checked, home_of, pickled_call

_DEFAULTS = {"backend": "shm", "timeout": DEFAULT_TIMEOUT, "init": True, "strict": None}


class _Host(Host):
    def __init__(self, config: pytest.Config) -> None:
        self.is_live = getattr(config.option, "capture", "no") in ("no", "tee-sys")
        self.lender = Lender()

    def answer(self, question: bytes) -> bytes:
        return self.lender.answer(question)


def run_test(item: pytest.Function, mark: pytest.Mark) -> None:
    __tracebackhide__ = True
    parcel, host = Parcel(), _Host(item.config)
    try:
        options = _options(item, mark)
        call = _call_of(item, parcel, host.lender)
    except (TypeError, ValueError, DistError) as error:
        raise pytest.fail.Exception(f"@pytest.mark.ranks: {error}", pytrace=False) from None
    home = item.module.__name__ if item.module else home_of(item.obj)
    run = launch(call, home, options, host, preload=[_rank_test.__name__])
    replay(run.events)
    if host.has_quit:
        item.session.shouldstop = "Quitting debugger"
    shown = run.distinct or range(options.size)
    for (rank, kind), text in run.output.items():
        if rank in shown:
            item.add_report_section(f"rank {rank}", kind, text)
    if failure := error_of(run, parcel, options.timeout):
        _fail(item, run, parcel, failure)


def _options(item: pytest.Function, mark: pytest.Mark) -> Options:
    if unknown := mark.kwargs.keys() - _DEFAULTS:
        raise TypeError(f"it takes `{'`, `'.join(_DEFAULTS)}`, and not `{min(unknown)}`")
    if not mark.args:
        raise TypeError("it needs a number of ranks, as in ranks(4)")
    if inspect.iscoroutinefunction(item.obj):
        raise TypeError("it cannot run an async test")
    first, *others = mark.args
    if others and SIZE not in item.callspec.params:
        raise TypeError("in `pytest.param`, it takes only one number of ranks")
    size: Any = item.callspec.params[SIZE] if others else first
    given: dict[str, Any] = {**_DEFAULTS, **mark.kwargs}
    return checked(size, **given)


def _call_of(item: pytest.Function, parcel: Parcel, lender: Lender) -> bytes:
    if "subtests" in (taken := item._fixtureinfo.argnames):
        raise TypeError("the fixture `subtests` does not work in ranks; use `parametrize`")
    lent = {
        name: lender.lend(value)
        for name, value in item.funcargs.items()
        if name in taken or isinstance(value, InRanks)
    }
    parts = {f"the fixture `{name}`": value for name, value in lent.items()}
    surroundings = _surroundings(item)
    test = item.obj.__wrapped__ if surroundings.steps_in else item.obj  # Without pytest's debugger.
    parts |= {"the test's `self`": item.instance, "the test": test}
    arguments = test, list(lent.values()), {name: lent[name] for name in taken}
    return pickled_call(
        parcel, _rank_test.run_body, (*arguments, surroundings), surroundings.describe, parts
    )


def _surroundings(item: pytest.Function) -> _rank_test.Surroundings:
    option, filters = item.config.option, []
    # Where filters belong to a context, as in a free-threaded Python, `filters` has the defaults.
    for each in getattr(warnings, "_get_filters", lambda: warnings.filters)():
        with contextlib.suppress(Exception):
            filters.append(pickle.dumps(each))
    loggers = {"": logging.root, **logging.root.manager.loggerDict}
    levels = {name: getattr(each, "level", 0) for name, each in loggers.items()}
    return _rank_test.Surroundings(
        filters=filters,
        log_levels={name: level for name, level in levels.items() if level},
        traceback=getattr(option, "tbstyle", "auto"),
        shows_locals=getattr(option, "showlocals", False),
        is_full=getattr(option, "fulltrace", False),
        verbosity=getattr(option, "verbose", 0),
        debugs_failure=getattr(option, "usepdb", False) and not item.get_closest_marker("xfail"),
        steps_in=getattr(option, "trace", False),
    )


def _fail(item: pytest.Function, run: Run, parcel: Parcel, failure: DistError) -> NoReturn:
    __tracebackhide__ = True
    details = None if run.stacks else run.endings[run.failed[0]].details
    if details is None:
        raise pytest.fail.Exception(str(failure), pytrace=False)
    (rank, *others), (outcome, report) = run.distinct, pickle.loads(details)
    if outcome == "skip":
        raise pytest.skip.Exception(report, _use_item_location=True)
    if outcome == "xfail":
        pytest.xfail(report)
    if report.reprcrash:
        report.reprcrash.message = f"rank {rank}: {report.reprcrash.message}"
    test = shlex.quote("::".join([os.path.relpath(item.path), *item.nodeid.split("::", 1)[1:]]))
    again = f"The seed was {run.seed}. To repeat this run: {SEED}={run.seed} pytest {test}"
    lines = aftermath(run), _lost_patches(item), again
    report.addsection(f"rank {rank} failed first", "\n".join(filter(None, lines)))
    for other in others:
        theirs = run.endings[other].details
        text = str(pickle.loads(theirs)[1]) if theirs else account(run, other)
        report.addsection(f"rank {other} failed in another way", text)
    setattr(item, REPORT, report)
    error = original(run, parcel)  # So that `xfail(raises=...)` sees its type.
    raise error if isinstance(error, Exception | pytest.fail.Exception) else failure


def _lost_patches(item: pytest.Function) -> str:
    patched = getattr(item.funcargs.get("monkeypatch"), "_setattr", ())
    names = ", ".join(sorted({f"`{name}`" for _, name, _ in patched}))
    advice = "For that, put `@refdist.in_ranks` under its `@pytest.fixture`."
    return names and f"A fixture patched {names} in pytest's process, not in the ranks. {advice}"
