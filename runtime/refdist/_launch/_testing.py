"""Run a pytest test on several ranks, and report its failure as pytest would its own."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import pickle
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import Any, NoReturn

import pytest
from _pytest.assertion import util
from _pytest.config import _prepareconfig

from .._diagnosis._sites import PACKAGE
from .._errors import DistError
from ._client import Run, launch
from ._keys import REPORT, SIZE
from ._pickling import Parcel
from ._reporting import aftermath, error_of, original
from ._spawn import DEFAULT_TIMEOUT, checked, home_of, pickled_call

# These can be pickled, but their copies would silently see nothing.
_LOCAL = ("capsys", "capsysbinary", "capfd", "capfdbinary", "capteesys", "caplog", "recwarn")


def run_test(item: pytest.Function, mark: pytest.Mark) -> None:
    __tracebackhide__ = True
    option, parcel = item.config.option, Parcel()
    try:
        size, backend, limit = _settings(item, mark)
        call = _call_of(item, parcel)
    except (TypeError, ValueError, DistError) as error:
        raise pytest.fail.Exception(f"@pytest.mark.ranks: {error}", pytrace=False) from None
    is_live = getattr(option, "capture", "no") in ("no", "tee-sys")
    run = launch(
        call,
        item.module.__name__ if item.module else home_of(item.obj),
        size,
        backend,
        limit,
        is_live,
    )
    shown = run.failed[:1] or range(size)
    for (rank, kind), text in run.output.items():
        if rank in shown:
            item.add_report_section(f"rank {rank}", kind, text)
    if failure := error_of(run, parcel, limit):
        _fail(item, run, parcel, failure)


def _settings(item: pytest.Function, mark: pytest.Mark) -> tuple[int, str, float]:
    if unknown := mark.kwargs.keys() - {"backend", "timeout"}:
        raise TypeError(f"it takes `backend` and `timeout`, not `{min(unknown)}`")
    if not mark.args:
        raise TypeError("it needs a number of ranks, as in ranks(4)")
    if inspect.iscoroutinefunction(item.obj):
        raise TypeError("it cannot run an async test")
    first, *others = mark.args
    if others and SIZE not in item.callspec.params:
        raise TypeError("in `pytest.param`, it takes only one number of ranks")
    size: Any = item.callspec.params[SIZE] if others else first
    timeout = mark.kwargs.get("timeout", DEFAULT_TIMEOUT)
    return size, *checked(size, mark.kwargs.get("backend", "shm"), timeout)


def _call_of(item: pytest.Function, parcel: Parcel) -> bytes:
    arguments = {name: item.funcargs[name] for name in item._fixtureinfo.argnames}
    if local := next((name for name in _LOCAL if name in arguments), None):
        raise TypeError(f"the fixture `{local}` cannot be sent to another process")
    parts = {f"the fixture `{name}`": value for name, value in arguments.items()}
    parts |= {"the test's `self`": item.instance, "the test": item.obj}
    filters = []
    for each in warnings.filters:
        with contextlib.suppress(Exception):
            filters.append(pickle.dumps(each))
    style = _Style(
        getattr(item.config.option, "tbstyle", "auto"),
        getattr(item.config.option, "showlocals", False),
        getattr(item.config.option, "fulltrace", False),
        getattr(item.config.option, "verbose", 0),
    )
    return pickled_call(
        parcel, _run_body, (item.obj, arguments, filters, style), style.describe, parts
    )


def _fail(item: pytest.Function, run: Run, parcel: Parcel, failure: DistError) -> NoReturn:
    __tracebackhide__ = True
    details = None if run.stacks else run.endings[run.failed[0]].details
    if details is None:
        raise pytest.fail.Exception(str(failure), pytrace=False)
    rank, (outcome, report) = run.failed[0], pickle.loads(details)
    if outcome == "skip":
        raise pytest.skip.Exception(report, _use_item_location=True)
    if outcome == "xfail":
        pytest.xfail(report)
    report.reprcrash.message = f"rank {rank}: {report.reprcrash.message}"
    report.addsection(f"rank {rank} failed first", aftermath(run))
    item.stash[REPORT] = report
    error = original(run, parcel)  # So that `xfail(raises=...)` sees its type.
    raise error if isinstance(error, Exception | pytest.fail.Exception) else failure


# What follows runs in the ranks.


def _run_body(
    test: Callable[..., object], arguments: dict[str, object], filters: list[bytes], style: _Style
) -> None:
    util._reprcompare = style.compare
    warnings.resetwarnings()
    for each in filters:
        with contextlib.suppress(Exception):
            warnings.filters.append(pickle.loads(each))  # type: ignore[attr-defined]
    test(**arguments)


@dataclass(frozen=True)
class _Style:
    traceback: str
    shows_locals: bool
    is_full: bool
    verbosity: int

    def compare(self, op: str, left: object, right: object) -> str | None:
        config = _plain_config(self.verbosity)
        found = config.hook.pytest_assertrepr_compare(config=config, op=op, left=left, right=right)
        lines = [line.replace("\n", "\\n") for line in next(filter(None, found), ())]
        return "\n~".join(lines).replace("%", "%%") or None

    def describe(self, error: BaseException) -> tuple[str | None, object]:
        """The pytest function that has ended the test and its reason, or else a traceback."""
        if isinstance(error, pytest.xfail.Exception):
            return "xfail", error.msg or ""
        if isinstance(error, pytest.skip.Exception) or type(error).__name__ == "SkipTest":
            return "skip", str(error)
        if not self.is_full:
            error.__traceback__ = _without_ours(error.__traceback__) or error.__traceback__
        info = pytest.ExceptionInfo.from_exception(error)
        style: Any = self.traceback if self.traceback in ("short", "native", "line") else "long"
        if self.traceback == "auto" and not self.is_full:
            info.traceback = type(info.traceback)(
                entry.with_repr_style("short") if i else entry
                for i, entry in enumerate(info.traceback)
            )
        return None, info.getrepr(showlocals=self.shows_locals, style=style, funcargs=True)


def _without_ours(frames: TracebackType | None) -> TracebackType | None:
    kept = []
    while frames:
        kept += [frames] * (not frames.tb_frame.f_code.co_filename.startswith(PACKAGE))
        frames = frames.tb_next
    for each in reversed(kept):
        frames = TracebackType(frames, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return frames


@functools.cache
def _plain_config(verbosity: int) -> pytest.Config:
    """pytest explains a comparison only with a configuration, and the run's cannot be sent."""
    os.environ.pop("PYTEST_ADDOPTS", None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    flags = ["-s", "--noconftest", "--assert=plain", "-c", os.devnull, f"--verbosity={verbosity}"]
    config = _prepareconfig([*flags, "-p", "no:cacheprovider"])
    with contextlib.suppress(Exception):
        config._do_configure()
    return config
