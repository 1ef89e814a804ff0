"""What the checkers say about the project when some of its files have other texts."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from truestub.annotate.jobs import Job
from truestub.checkers.scratch import Scratch
from truestub.checkers.verifiers import NOTE, Complaint, set_up

# Every checker answers this, so a file with no answer is one that it does not look at.
_CANARY = b"\nreveal_type(0)\n"

_Key = frozenset[tuple[Path, int]]


class Checking:
    """The first run starts at once, and fills the checker's cache while the edits are planned."""

    def __init__(self, stack: contextlib.ExitStack, job: Job, texts: Mapping[Path, bytes]) -> None:
        root = job.project.root
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="truestub-")))
        self._scratch = Scratch(root, folder.resolve(), Path(root.anchor))
        self._scratch.copy_all(texts)
        self._originals = {path: texts[path] for path in job.styles if path in texts}
        sites = job.environment.site_packages
        self.checkers = set_up(job.project, job.settings, sites, self._scratch)
        for checker in self.checkers:
            stack.callback(checker.stop)
        self._start({path: text + _CANARY for path, text in self._originals.items()})
        self._seen: dict[str, set[Path]] = {each.name: set() for each in self.checkers}
        self._done: dict[_Key, list[Complaint]] = {}
        self._running: _Key | None = None

    def begin(self, texts: Mapping[Path, bytes]) -> _Key:
        """Start on what `errors` will be asked for, and do not wait."""
        self._wait()
        changed = (each for each in texts.items() if each[1] != self._originals.get(each[0]))
        if (key := frozenset((path, hash(text)) for path, text in changed)) not in self._done:
            self._start(texts)
            self._running = key
        return key

    def errors(self, texts: Mapping[Path, bytes]) -> list[Complaint]:
        """The files that `texts` lacks are as on disk."""
        key = self.begin(texts)
        self._wait()
        return self._done[key]

    def _wait(self) -> None:
        self._finish_first()
        if self._running is not None:
            self._done[self._running] = [each for each in self._finish() if each.code != NOTE]
            self._running = None

    def blind_to(self, path: Path) -> list[str]:
        """The checkers whose settings leave this file out."""
        self._finish_first()
        return [name for name, seen in self._seen.items() if path not in seen]

    def reads_bare_functions(self, name: str) -> bool:
        return all(each.reads_bare_functions() for each in self.checkers if each.name == name)

    def _finish_first(self) -> None:
        if not self._done:
            ends = {path: len(text.splitlines()) for path, text in self._originals.items()}
            errors = []
            for each in self._finish():
                if each.line > ends.get(each.path, each.line):
                    self._seen[each.checker].add(each.path)
                elif each.code != NOTE:
                    errors.append(each)
            self._done[frozenset()] = errors

    def _start(self, texts: Mapping[Path, bytes]) -> None:
        for path, text in {**self._originals, **texts}.items():
            self._scratch.write(path, text)
        for checker in self.checkers:
            checker.start()

    def _finish(self) -> list[Complaint]:
        return [each for checker in self.checkers for each in checker.finish()]
