"""Writes that never leave half a file."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

FilePath = str | os.PathLike[str]


def _scratch_path(target: Path) -> Path:
    return target.with_name(f".fastcrf-{secrets.token_hex(6)}.tmp")


def check_writable(path: FilePath) -> None:
    """Raise the OSError that saving would, short of a full disk."""
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, "Not a regular file")
        scratch = _scratch_path(target)
        scratch.touch(exist_ok=False)
        scratch.unlink()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None


def write_atomically(path: FilePath, data: bytes) -> None:
    """Write a file so that, whatever happens, it then holds either its old bytes or all of the new ones."""
    check_writable(path)
    target = Path(path).resolve()
    scratch = _scratch_path(target)
    try:
        with scratch.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, scratch)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
