"""Import the modules that are to get a stub, and their submodules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from truestub.check.compare.presence import is_writable
from truestub.check.fix.drafts import stub_path
from truestub.check.runtime.child import ProbeError
from truestub.check.runtime.objects import NotImported, Object, Role
from truestub.check.session import NOT_API, ModuleCrash, Session
from truestub.project.discovery import is_test_file
from truestub.project.errors import Failure


class Running(NamedTuple):
    name: str
    module: Object
    parts: tuple[str, ...]  # Its submodules.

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
            parts = _parts(module)
        except ProbeError as error:
            raise ModuleCrash(name, str(error)) from None
        yield Running(name, module, parts)
        for part in parts:
            yield from _below(session, f"{name}.{part}", failures, (*above, module))


def _parts(module: Object) -> tuple[str, ...]:
    """The files in a package, and the modules that an extension has made itself."""
    facts = module.ask("module")
    others = ((name, each) for name, each in module.members.items() if each.role is Role.MODULE)
    made = (name for name, each in others if not module.source and each.ask("module")["is_made"])
    listed = {*facts["submodules"], *made} - NOT_API - {"test"}
    names = (each for each in listed if not is_test_file(PurePath(f"{each}.py")))
    # mypyc puts a library beside the modules that it has compiled.
    return tuple(sorted(e for e in names if is_writable(e) and not e.endswith("__mypyc")))
