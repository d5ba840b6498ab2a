"""Replace a file all at once or not at all, and leave nothing behind."""

import glob
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from kinlearn.inputs import InputError

if sys.platform != "win32":
    import fcntl

FilePath: TypeAlias = str | os.PathLike[str]

_OPEN_FILES = Path("/proc/self/fd")


def check_writable(path: FilePath) -> Path:
    """The file that writing to `path` would replace. Call it before long work, to fail early."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device; name a file")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {target.parent} is read-only")
    return target


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` if the block ends without an error."""
    target = check_writable(path)
    draft = target.with_name(f"{_draft_prefix(target)}{secrets.token_hex(6)}.tmp")
    try:
        nameless = _nameless_file(target.parent)
        with nameless or draft.open("x+b") as file:
            written = _OPEN_FILES / str(file.fileno()) if nameless else draft
            with suppress(OSError):  # some network folders have no locks
                _claim(file)
            if target.exists():
                shutil.copymode(target, written)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:  # only with a folder's descriptor does os.link follow the link in /proc
                os.link(written, draft, src_dir_fd=file.fileno())
            if sys.platform == "win32":
                file.close()
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def remove_abandoned_drafts(path: FilePath) -> None:
    """Delete what killed processes left beside `path`. It reads the whole folder."""
    target = Path(path).resolve()
    for draft in target.parent.glob(f"{glob.escape(_draft_prefix(target))}{'[0-9a-f]' * 12}.tmp"):
        with suppress(OSError):
            if draft.stat().st_size:  # an empty one may not have been claimed yet
                with draft.open("rb") as file:
                    _claim(file)
                draft.unlink()


def _draft_prefix(target: Path) -> str:
    return f".{target.name[:40]}."


def _nameless_file(folder: Path) -> BinaryIO | None:
    """A file that vanishes with its process, where the system has such files, as Linux does."""
    if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b")
    return None


def _claim(file: BinaryIO) -> None:
    """Raise OSError if a living writer has this file. Windows refuses to delete such a one."""
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
