"""Which standard names can be evaluated on every platform, and every version from the target up."""

from __future__ import annotations

import ast

from truestub.index.layout import Layout
from truestub.index.paths import Nameable
from truestub.index.scopes import Class
from truestub.index.syntax import Target, static_test
from truestub.project.settings import Version
from truestub.project.source import last_line

# Absent from some platforms or builds, with an effect when imported, or often rearranged.
_FRAGILE = {
    *("_typeshed", "typing_extensions", "tkinter", "turtle", "curses", "readline", "dbm"),
    *("sqlite3", "ssl", "bz2", "lzma", "ctypes", "fcntl", "grp", "pwd", "resource", "termios"),
    *("msvcrt", "winreg", "compression", "pdb", "importlib", "xxlimited"),
}
CHECKER_BUILTINS = ("function", "ellipsis")
# Typeshed does not mark what came in a patch release, or before the oldest version it supports.
_UNMARKED: dict[Version, tuple[str, ...]] = {
    (3, 9): (
        *("asyncio.Server", "concurrent.futures.process._ExecutorManagerThread"),
        *("inspect.ClassFoundException", "pstats.FunctionProfile", "pstats.StatsProfile"),
        *("types.GenericAlias", "xml.etree.ElementInclude.LimitedRecursiveIncludeError"),
    ),
    (3, 10): (
        *("ast.pattern", "ast.match_case", "ast.Match", "ast.MatchAs", "ast.MatchClass"),
        *("ast.MatchMapping", "ast.MatchOr", "ast.MatchSequence", "ast.MatchSingleton"),
        *("ast.MatchStar", "ast.MatchValue", "builtins.EncodingWarning", "contextlib.aclosing"),
        *("contextlib.AsyncContextDecorator", "dataclasses.KW_ONLY", "itertools.pairwise"),
        *("email.errors.InvalidDateDefect", "statistics.LinearRegression", "types.EllipsisType"),
        *("types.NoneType", "types.NotImplementedType", "types.UnionType", "typing.ParamSpec"),
        *("typing.ParamSpecArgs", "typing.ParamSpecKwargs", "xml.sax.handler.LexicalHandler"),
    ),
    (3, 13): ("email.errors.HeaderWriteError",),
    (3, 14): ("tarfile.LinkFallbackError",),
    (3, 15): ("email.headerregistry.ReferencesHeader",),
}
_SINCE = {name: version for version, names in _UNMARKED.items() for name in names}


def exists_everywhere(symbol: Nameable, path: str, target: Version, layout: Layout) -> bool:
    """Whether `from <path> import <symbol>` is certain to work."""
    if path.partition(".")[0] in _FRAGILE or not isinstance(symbol, Class):
        return False
    first, last = layout.stdlib_lifetime(path)
    if last or _SINCE.get(f"{path}.{symbol.name}", first) > target:
        return False
    if any("type_check_only" in ast.unparse(each) for each in symbol.node.decorator_list):
        return False
    line = symbol.node.lineno
    holder = next(node for node in symbol.module.node.body if last_line(node) >= line)
    if not isinstance(holder, ast.If):
        return True
    # Under a test, it must hold from the target on, and not only up to some later version.
    holds = [static_test(holder.test, Target(version)) for version in (target, (3, 99))]
    return holds == [True, True] and symbol.node in holder.body
