"""The pytest plugin for `@pytest.mark.ranks`. It imports no more until a test has that mark."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Generator

import pytest

from ._launch._job import environ_for_imports
from ._launch._keys import REPORT, SIZE


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "ranks(*sizes, backend='shm', timeout=300): run the test's body in that many processes, "
        "with refdist and torch.distributed initialised",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    mark = metafunc.definition.get_closest_marker("ranks")
    if mark and len(mark.args) > 1:
        metafunc.fixturenames.append(SIZE)  # The test itself does not take it.
        metafunc.parametrize(SIZE, mark.args, ids=[f"{size}ranks" for size in mark.args])


def pytest_collection_finish(session: pytest.Session) -> None:
    environ_for_imports.update(os.environ)
    is_needed = any(item.get_closest_marker("ranks") for item in session.items[:20])
    if is_needed and not session.config.option.collectonly and importlib.util.find_spec("torch"):
        from ._launch._client import warm_up

        warm_up()


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("ranks") and type(item).runtest is not pytest.Function.runtest:
        # It would pass in one process, without a word.
        reason = "`ranks` marks only plain pytest tests; in others, such as unittest's, call "
        pytest.fail(reason + "refdist.spawn", pytrace=False)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    if (mark := pyfuncitem.get_closest_marker("ranks")) is None:
        return None
    if importlib.util.find_spec("torch") is None:
        pytest.fail("the `ranks` mark needs torch; install `truestub[torch]`", pytrace=False)
    from ._launch._testing import run_test

    run_test(pyfuncitem, mark)
    return True


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "call" and report.failed and REPORT in item.stash:
        report.longrepr = item.stash[REPORT]  # type: ignore[assignment]
    return report
