"""Import the modules that are to get a stub, and their submodules."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from truestub.check.compare.presence import is_writable
from truestub.check.fix.drafts import stub_path
from truestub.check.runtime.child import ProbeError
from truestub.check.runtime.objects import NotImported, Object, Role
from truestub.check.session import NOT_API, ModuleCrash, Session
from truestub.project.discovery import is_test_file
from truestub.project.errors import Failure, InputError
from truestub.project.source import Source


class Running(NamedTuple):
    name: str
    module: Object
    parts: tuple[str, ...]  # Its submodules.
    source: Path | None  # The Python file that defines it.

    @property
    def path(self) -> Path:
        """That of its stub, from the output folder."""
        return stub_path(self.name, bool(self.parts) or "__path__" in self.module.members)


def find_modules(session: Session, names: Sequence[str], failures: list[Failure]) -> list[Running]:
    found = {each.name: each for name in names for each in _below(session, name, failures, ())}
    return [found[name] for name in sorted(found)]


def _below(
    session: Session, name: str, failures: list[Failure], above: tuple[Object, ...]
) -> Iterator[Running]:
    if session.is_excluded(name):
        return
    at_fault, module = session.load(name)
    if isinstance(module, NotImported):
        failures.append(session.import_failure(Path(), at_fault, module))
    elif failure := session.inspection_failure(Path(), name):
        failures.append(failure)
    elif module not in above:
        try:
            parts, source = _parts(name, module), _source(name, module)
        except ProbeError as error:
            raise ModuleCrash(name, str(error)) from None
        yield Running(name, module, parts, source)
        for part in parts:
            yield from _below(session, f"{name}.{part}", failures, (*above, module))


def _source(name: str, module: Object) -> Path | None:
    """None also for a file that only imports an extension, which then fills the module."""
    path = module.source
    classes = (each.as_class for each in module.members.values())
    if path is None or not any(cls and cls.binder and cls.module == name for cls in classes):
        return path
    try:
        body = Source.read(path).parse().body
    except InputError:
        return path
    imports = (each for each in body if isinstance(each, ast.Import | ast.ImportFrom))
    is_bare = all(isinstance(e, ast.Import | ast.ImportFrom | ast.Delete | ast.Expr) for e in body)
    return None if is_bare and all(e.names[0].name != "*" for e in imports) else path


def _parts(name: str, module: Object) -> tuple[str, ...]:
    """The files in a package, and the modules that an extension has made itself."""
    facts = module.ask("module")
    made = (
        part
        for part, each in module.members.items()
        if each.role is Role.MODULE and each.ask("module")["is_made"]
        if not module.source or module.runtime.ask("loaded", f"{name}.{part}")
    )
    listed = {*facts["submodules"], *made} - NOT_API - {"test"}
    names = (each for each in listed if not is_test_file(PurePath(f"{each}.py")))
    # mypyc puts a library beside the modules that it has compiled.
    return tuple(sorted(e for e in names if is_writable(e) and not e.endswith("__mypyc")))
