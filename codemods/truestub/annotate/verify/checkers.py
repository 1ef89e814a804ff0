"""Find and run mypy and pyright as the project has set them up."""

from __future__ import annotations

import configparser
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from truestub.annotate.verify.scratch import Scratch
from truestub.config import lookup, read_toml
from truestub.errors import FatalError

_UNCHANGED = "No file was changed."


class Complaint(NamedTuple):
    path: Path
    line: int
    code: str
    message: str


class Checker:
    """It runs in the nearest folder that has its settings. `start` does not wait for it."""

    name: ClassVar[str]
    _python_flag: ClassVar[str]
    reads_bare_functions = True  # It checks the body of a function without annotations.

    def __init__(self, python: str, start: Path, given: Sequence[Path], scratch: Scratch) -> None:
        self._scratch = scratch
        folders = [each for each in (start, *start.parents) if each.is_relative_to(scratch.top)]
        found = ((each, self._settings_in(each)) for each in folders)
        folder, settings = next(((f, s) for f, s in found if s is not None), (scratch.top, {}))
        self._folder = scratch.place(folder)
        paths = [os.path.relpath(each, folder) for each in given]
        self._command = [*self._program(python), *self._arguments(settings or {}, paths)]
        self._process: subprocess.Popen[bytes] | None = None

    def _settings_in(self, folder: Path) -> dict[str, object] | None:
        raise NotImplementedError

    def _arguments(self, settings: dict[str, object], paths: list[str]) -> list[str]:
        raise NotImplementedError

    def _parse(self, output: str, errors: str) -> Iterator[tuple[str, int, str, str]]:
        """Raises `ValueError` if the run cannot be trusted."""
        raise NotImplementedError

    def _program(self, python: str) -> list[str]:
        has_it = f"import importlib.util as u, sys; sys.exit(not u.find_spec({self.name!r}))"
        if not subprocess.run([python, "-I", "-c", has_it], capture_output=True).returncode:
            return [python, "-m", self.name, self._python_flag, python]
        if program := shutil.which(self.name):
            return [program, self._python_flag, python]
        raise FatalError(
            f"--verify needs {self.name}, which is neither installed for {python} nor on PATH; "
            f"install it, or use --python. {_UNCHANGED}"
        )

    def start(self) -> None:
        self._streams = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                self._command,
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=self._streams[0],
                stderr=self._streams[1],
                start_new_session=True,
            )
        except OSError as error:
            raise FatalError(f"{self.name} failed to start: {error}. {_UNCHANGED}") from None

    def finish(self) -> list[Complaint]:
        assert self._process is not None
        code, texts = self._process.wait(), []
        for stream in self._streams:
            with stream:
                stream.seek(0)
                texts.append(stream.read().decode(errors="replace"))
        try:
            found = list(self._parse(*texts))
            if code not in (0, 1) or (code and not found):
                raise ValueError
        except (ValueError, KeyError, TypeError):
            said = (
                "\n".join(each.strip()[-1500:] for each in texts if each.strip())
                or "it said nothing"
            )
            said = said.replace(str(self._scratch.folder), str(self._scratch.top))
            raise FatalError(
                f"{self.name} failed, with exit code {code}:\n{said}\n{_UNCHANGED}"
            ) from None
        return [
            Complaint(
                self._scratch.origin(Path(os.path.normpath(self._folder / path))), line, rule, text
            )
            for path, line, rule, text in found
        ]

    def stop(self) -> None:
        if self._process and self._process.poll() is None:
            if hasattr(os, "killpg"):  # pyright's launcher starts node.
                with contextlib.suppress(OSError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.wait()


class Mypy(Checker):
    name, _python_flag = "mypy", "--python-executable"

    def _settings_in(self, folder: Path) -> dict[str, object] | None:
        for name in ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg"):
            if name.endswith(".toml"):
                if isinstance(table := lookup(read_toml(folder / name), "tool", "mypy"), dict):
                    return table
                continue
            parser = configparser.RawConfigParser(strict=False)
            with contextlib.suppress(configparser.Error, UnicodeError):
                parser.read(folder / name, "utf-8-sig")
            if parser.has_section("mypy") or (name.endswith(".ini") and (folder / name).is_file()):
                return dict(parser["mypy"]) if parser.has_section("mypy") else {}
        return None

    def _arguments(self, settings: dict[str, object], paths: list[str]) -> list[str]:
        flag = settings.get("check_untyped_defs", settings.get("strict"))
        self.reads_bare_functions = str(flag).lower() in ("true", "1", "yes", "on")
        cache = self._scratch.folder.parent / "mypy-cache"
        flags = ["--output=json", "--warn-unused-ignores", "--incremental", f"--cache-dir={cache}"]
        return flags + ([] if settings.keys() & {"files", "packages", "modules"} else paths)

    def _parse(self, output: str, errors: str) -> Iterator[tuple[str, int, str, str]]:
        if re.search(r"(?m)^\S+\.(ini|toml|cfg): (?!note)", errors):
            raise ValueError  # mypy goes on without the settings that it cannot read.
        for each in (json.loads(line) for line in output.splitlines() if line.startswith("{")):
            if each["severity"] == "error":
                yield each["file"], each["line"], each["code"] or "error", each["message"]


class Pyright(Checker):
    name, _python_flag = "pyright", "--pythonpath"

    def _settings_in(self, folder: Path) -> dict[str, object] | None:
        if (path := folder / "pyrightconfig.json").is_file():  # It may have comments.
            keys = re.findall(r'(?m)^[^/\n]*"(include)"', path.read_text(errors="replace"))
            return dict.fromkeys(keys, True)
        table = lookup(read_toml(folder / "pyproject.toml"), "tool", "pyright")
        return table if isinstance(table, dict) else None

    def _arguments(self, settings: dict[str, object], paths: list[str]) -> list[str]:
        return ["--outputjson", *([] if "include" in settings else paths)]

    def _parse(self, output: str, errors: str) -> Iterator[tuple[str, int, str, str]]:
        report = json.loads(
            output[output.index('{\n    "version"') :] if '{\n    "version"' in output else output
        )
        if not report["summary"]["filesAnalyzed"] or re.search(r"(?m)^Config ", errors):
            raise ValueError
        for each in report["generalDiagnostics"]:
            is_unused_ignore = "Unnecessary" in each["message"] and "ignore" in each["message"]
            if each["severity"] == "error" or is_unused_ignore:
                line = each.get("range", {}).get("start", {}).get("line", 0) + 1
                yield (
                    each["file"],
                    line,
                    each.get("rule", "error"),
                    " ".join(each["message"].split()),
                )


BY_NAME = {each.name: each for each in (Mypy, Pyright)}
