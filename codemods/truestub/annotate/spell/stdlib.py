"""Which standard names can be evaluated on every platform, and every version from the target up."""

from __future__ import annotations

import ast

from truestub.config import Version
from truestub.index.layout import Layout
from truestub.index.paths import Nameable
from truestub.index.scopes import Class
from truestub.index.syntax import Target, static_test
from truestub.source import last_line

# Absent from some platforms or builds, with an effect when imported, or often rearranged.
_FRAGILE = {
    *("_typeshed", "typing_extensions", "tkinter", "turtle", "curses", "readline", "dbm"),
    *("sqlite3", "ssl", "bz2", "lzma", "ctypes", "fcntl", "grp", "pwd", "resource", "termios"),
    *("msvcrt", "winreg", "compression", "pdb", "importlib"),
}


def exists_everywhere(symbol: Nameable, path: str, target: Version, layout: Layout) -> bool:
    """Whether `from <path> import <symbol>` is certain to work."""
    if path.partition(".")[0] in _FRAGILE or not isinstance(symbol, Class):
        return False
    first, last = layout.stdlib_lifetime(path)
    if last or first > target:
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
