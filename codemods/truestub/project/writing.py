"""Replace a file's bytes so that it is always whole: the old content or the new."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from pathlib import Path

from truestub.project.errors import InputError


def replace_file(path: Path, old: bytes, new: bytes) -> None:
    """Write `new` to `path`, through any symlink, provided that it still holds `old`."""
    target = path.resolve()
    try:
        status = target.stat()
        if not os.access(target, os.W_OK):  # A rename would ignore the file's own mode.
            raise InputError(path, "read-only", "the file is read-only; make it writable")
        if not os.access(target.parent, os.W_OK):
            raise InputError(path, "read-only", "its folder is read-only; make that writable")
        # With `mkstemp`, an interrupt could fall between making the file and learning its name.
        draft = target.with_name(f".truestub-{os.urandom(8).hex()}.tmp")
        try:
            draft.touch(mode=0o600, exist_ok=False)
            with draft.open("wb") as stream:
                stream.write(new)
                stream.flush()
                os.fsync(stream.fileno())
            _copy_metadata(target, draft, status)
            if target.read_bytes() != old:
                message = "the file changed during the run and was left as it is; run again"
                raise InputError(path, "changed-meanwhile", message)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        message = f"cannot write: {error.strerror}; the file is unchanged"
        raise InputError(path, "write-failed", message) from None


def _copy_metadata(original: Path, draft: Path, status: os.stat_result) -> None:
    if hasattr(os, "chown"):
        with contextlib.suppress(PermissionError):
            os.chown(draft, status.st_uid, status.st_gid)
    shutil.copystat(original, draft)  # For extended attributes and flags.
    os.chmod(draft, stat.S_IMODE(status.st_mode))
    os.utime(draft)


def create_file(path: Path, content: bytes) -> None:
    try:
        path.touch(exist_ok=False)
    except OSError as error:
        raise InputError(path, "write-failed", f"cannot write: {error.strerror}") from None
    try:
        replace_file(path, b"", content)
    except BaseException:
        with contextlib.suppress(OSError):
            if not path.stat().st_size:
                path.unlink()
        raise
