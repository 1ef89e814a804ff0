"""Keep named blocks of bytes between runs. Whatever goes wrong here costs only time."""

from __future__ import annotations

import contextlib
import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

MAX_BYTES = 512_000_000
# What reading a damaged archive, or parsing what it holds, can raise.
DAMAGE = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    AttributeError,
    LookupError,
    ValueError,
    TypeError,
)
_PREFIX = "truestub-"


def cache_folder() -> Path:
    if named := os.environ.get("TRUESTUB_CACHE_DIR"):
        return Path(named).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("truestub")


def open_entry(key: str) -> zipfile.ZipFile:
    """Raises one of `DAMAGE`. So does reading a block whose checksum is wrong."""
    path = cache_folder() / f"{_PREFIX}{key}.zip"
    with contextlib.suppress(OSError):
        os.utime(path)  # The entries that were used last are kept longest.
    return zipfile.ZipFile(path)


def store_entry(key: str, blocks: Mapping[str, bytes]) -> None:
    """Another run reads either the whole old entry or the whole new one."""
    folder = cache_folder()
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(".zip", _PREFIX, folder)
        stack.callback(Path(draft).unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as stream, zipfile.ZipFile(stream, "w") as archive:
            for name, block in blocks.items():
                archive.writestr(name, block)
        os.replace(draft, folder / f"{_PREFIX}{key}.zip")
        _trim(folder)


def _trim(folder: Path) -> None:
    entries = {path: path.stat() for path in folder.glob(f"{_PREFIX}*.zip")}
    total = 0
    for path in sorted(entries, key=lambda each: -entries[each].st_mtime_ns):
        total += entries[path].st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
