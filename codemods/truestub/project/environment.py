"""Find the project's interpreter, and ask where its packages are without running any of them."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from truestub.project.errors import FatalError
from truestub.project.settings import Version

# Run with -I -S, so that no .pth file, sitecustomize or module in the working folder executes.
# That also hides a virtual environment, which the script therefore looks for itself.
_QUERY = """
import json, os, re, site, sys
prefix = os.path.dirname(os.path.dirname(os.path.abspath(sys.executable)))
config = os.path.join(prefix, "pyvenv.cfg")
folders = [site.getusersitepackages()] + site.getsitepackages([sys.base_prefix])
if os.path.exists(config):
    with open(config, errors="replace") as stream:
        shared = re.search("(?i)include-system-site-packages *= *true", stream.read())
    sys.prefix = sys.exec_prefix = prefix
    folders = site.getsitepackages([prefix]) + (folders if shared else [])
print(json.dumps([sys.version_info[:2], os.path.dirname(os.__file__), folders]))
"""


@dataclass(frozen=True)
class Environment:
    version: Version
    stdlib: Path
    site_packages: tuple[Path, ...]


def find_interpreter(python: str | None, start: Path, root: Path) -> str:
    return _named_interpreter(python) if python else _default_interpreter(start, root)


def broken_interpreter(executable: str, cause: str) -> FatalError:
    return FatalError(
        f"{executable} does not work as a Python 3 interpreter: {cause}; "
        "name the project's interpreter with --python"
    )


def find_environment(python: str | None, start: Path, root: Path) -> Environment:
    executable = find_interpreter(python, start, root)
    try:
        command = [executable, "-I", "-S", "-c", _QUERY]
        reply = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=60
        )
        (major, minor), stdlib, folders = json.loads(reply.stdout)
    except (OSError, subprocess.SubprocessError, ValueError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it gave no valid answer"
        raise broken_interpreter(executable, str(cause)) from None
    sites = [Path(folder) for folder in folders if os.path.isdir(folder)]
    linked = [path for site in sites for path in _linked_folders(site)]
    return Environment((major, minor), Path(stdlib), tuple(dict.fromkeys(sites + linked)))


def _named_interpreter(python: str) -> str:
    found = _interpreter_in(Path(python)) if os.path.isdir(python) else shutil.which(python)
    if found is None:
        raise FatalError(
            f"no interpreter or environment at {python}; correct --python or the `python` setting"
        )
    return os.path.abspath(found)


def _default_interpreter(start: Path, root: Path) -> str:
    folders = [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
    local = (folder / name for folder in folders for name in (".venv", "venv"))
    prefixes = (os.environ.get("VIRTUAL_ENV"), *local, os.environ.get("CONDA_PREFIX"))
    found = (_interpreter_in(Path(prefix)) for prefix in prefixes if prefix)
    return next(filter(None, found), sys.executable)


def _interpreter_in(prefix: Path) -> str | None:
    candidates = (prefix / "bin/python", prefix / "Scripts/python.exe", prefix / "python.exe")
    return next((str(path) for path in candidates if os.path.isfile(path)), None)


def _linked_folders(site: Path) -> Iterator[Path]:
    """The folders that `.pth` files add, as editable installs do."""
    for path in sorted(site.glob("*.pth")):
        try:
            lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        except OSError:
            continue
        for line in map(str.strip, lines):
            if line and not line.startswith(("#", "import ")) and os.path.isdir(site / line):
                yield (site / line).resolve()
