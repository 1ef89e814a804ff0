"""Find and run the pyrefly executable."""

from __future__ import annotations

import importlib.metadata
import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from truestub.project.errors import FatalError

_ADVICE = "No file was changed. `--engine syntax` works without pyrefly, and annotates less."


def find_executable() -> Path:
    """The one installed with truestub, whatever PATH holds: its version is the one we can read."""
    try:
        files = importlib.metadata.files("pyrefly") or []
    except importlib.metadata.PackageNotFoundError:
        files = []
    for file in files:
        if file.name in ("pyrefly", "pyrefly.exe"):
            path = Path(str(file.locate())).resolve()
            if path.is_file():
                return path
    raise FatalError(f"pyrefly is not installed beside truestub; reinstall truestub. {_ADVICE}")


def reveal(
    executable: Path, folder: Path, settings: Mapping[str, object], files: Sequence[Path], jobs: int
) -> Iterator[tuple[Path, int, str | None]]:
    """The file, line and displayed type of each `reveal_type`; None for a rejected operator."""
    config, output = folder / "pyrefly.toml", folder / "output.json"
    settings = {**settings, "project-includes": [_literal_glob(path) for path in files]}
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
    config.write_text("\n".join(lines), encoding="utf-8", errors="replace")
    output.unlink(missing_ok=True)
    command = [str(executable), "check", f"--config={config}", f"--threads={jobs}"]
    command += ["--reveal-type-qualified-names=true", "--min-severity=info"]
    command += ["--only=reveal-type,unsupported-operation"]
    command += ["--output-format=json", f"--output={output}", "--summary=none", "--color=never"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PYREFLY_")}
    try:
        run = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise FatalError(f"pyrefly failed to start: {error}. {_ADVICE}") from None
    try:
        if run.returncode not in (0, 1):
            raise ValueError(run.returncode)
        found = [
            (folder / each["path"], each["line"], each["name"], each["description"])
            for each in json.loads(output.read_bytes())["errors"]
        ]
    except (OSError, ValueError, KeyError, TypeError):
        said = run.stderr.decode(errors="replace").strip()[-1000:] or "it gave no answer"
        raise FatalError(
            f"pyrefly failed with exit code {run.returncode}: {said}\n{_ADVICE}"
        ) from None
    for path, line, kind, text in found:
        yield path, line, text.removeprefix("revealed type: ") if kind == "reveal-type" else None


def _literal_glob(path: Path) -> str:
    return "".join(f"[{char}]" if char in "[]*?" else char for char in path.as_posix())
