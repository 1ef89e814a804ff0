"""The command line: flags, exit codes and signals."""

from __future__ import annotations

import argparse
import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from truestub.annotate.command import carry_out, plan_project
from truestub.annotate.outcomes import Results
from truestub.annotate.report import report
from truestub.annotate.targets import find_projects
from truestub.config import ENGINES, FORMATS, parse_count, parse_version
from truestub.conventions import Conventions
from truestub.errors import FatalError
from truestub.progress import Progress

T = TypeVar("T")

EXIT_FINE, EXIT_WORK_FOUND, EXIT_FAILED, EXIT_INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    del options["command"]
    _prepare_process()
    progress = Progress()
    try:
        try:
            return _annotate(options, progress)
        finally:
            progress.clear()
            gc.freeze()  # Spares the interpreter a last, slow sweep over every tree.
    except FatalError as error:
        print(f"truestub: error: {error}", file=sys.stderr)
        return EXIT_FAILED
    except KeyboardInterrupt:
        print("truestub: interrupted; every file is whole, old or new", file=sys.stderr)
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # As in `truestub annotate --diff | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILED
    except Exception:  # Python's own exit code, 1, would read as "--check found work".
        traceback.print_exc()
        print("truestub: internal error; every file is whole; please report this", file=sys.stderr)
        return EXIT_FAILED


def _annotate(options: dict[str, Any], progress: Progress) -> int:
    results = Results()
    paths, excludes = options.pop("paths", None) or ["."], options.pop("exclude", [])
    conventions = Conventions(options)
    projects = find_projects(paths, excludes, conventions, results.failures)
    settings = conventions.settings(projects[0].start)
    plans = [
        plan for each in projects for plan in plan_project(each, conventions, results, progress)
    ]
    carry_out(plans, settings, results, progress)
    progress.clear()
    report(results, settings)
    sys.stdout.flush()
    if results.failures:
        return EXIT_FAILED
    return EXIT_WORK_FOUND if settings.check and results.edits else EXIT_FINE


def _prepare_process() -> None:
    # Syntax trees stay alive to the end, so the collector would only scan them again and again.
    gc.disable()
    sys.setrecursionlimit(4000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def convert(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(f"{text!r}: {error}") from None

    return convert


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"truestub {version('truestub')}")
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="truestub", description="Types that match what the code does.", allow_abbrev=False
    )
    parser.add_argument(
        "--version",
        action=_ShowVersion,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    command = commands.add_parser(
        "annotate",
        help="add return annotations to a source tree",
        description="Add return annotations to Python files, in place. Never runs the code.",
        epilog="Options other than --diff and --check are also keys under [tool.truestub]. "
        "Exit codes: 0 fine, 1 --check found work, 2 some input failed.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = command.add_argument
    add("paths", nargs="*", metavar="PATH", help="files or folders (default: the current folder)")
    add("--diff", action="store_true", help="print a patch and write nothing")
    add("--check", action="store_true", help="write nothing; exit 1 if there is work to do")
    add(
        "--explain",
        action=argparse.BooleanOptionalAction,
        help="give the reason for each edit and each skip",
    )
    add("--format", choices=FORMATS, help="the form of the report (default: text)")
    add(
        "--exclude",
        action="append",
        metavar="PATTERN",
        help="leave out paths; gitignore syntax; repeatable",
    )
    add("--engine", choices=ENGINES, help="where expression types come from (default: pyrefly)")
    add(
        "--python",
        metavar="PATH",
        help="the project's interpreter (default: the active or the project's environment)",
    )
    add(
        "--target-version",
        type=_checked(parse_version),
        metavar="3.X",
        help="the oldest Python that must run the result (default: from requires-python)",
    )
    add(
        "--future-annotations",
        action=argparse.BooleanOptionalAction,
        help="add `from __future__ import annotations` to changed files where that is safe",
    )
    add(
        "--jobs",
        type=_checked(lambda text: parse_count(int(text) if text.isdecimal() else text)),
        metavar="N",
        help="processes and threads to use (default: one for each core)",
    )
    return parser
