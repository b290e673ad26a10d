"""Writes that never leave half a file."""

import os
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

FilePath = str | os.PathLike[str]

PAUSES = (0.05, 0.1, 0.25, 0.5, 1)  # seconds, between the tries to replace a file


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


def _replace(scratch: Path, target: Path) -> None:
    """Windows replaces no file that is open, as one is for a moment when a virus scanner or a server reads it."""
    for pause in PAUSES:
        with suppress(PermissionError):
            return os.replace(scratch, target)
        time.sleep(pause)
    return os.replace(scratch, target)


def write_atomically(path: FilePath, data: bytes, keeps_new: bool = True) -> None:
    """Write a file so that, whatever happens, it then holds either its old bytes or all of the new ones.

    If the old file cannot be replaced, `keeps_new` leaves the new one beside it, and the error names that.
    """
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
        try:
            _replace(scratch, target)
        except OSError as error:
            problem = f"it cannot be replaced ({error.strerror}), perhaps because a program has it open"
            if keeps_new:
                kept = scratch.rename(target.with_name(f"new-{secrets.token_hex(4)}-{target.name[-50:]}"))
                problem += f". The new file is {kept}"
            raise OSError(error.errno, problem, os.fspath(path)) from None
    finally:
        with suppress(FileNotFoundError):
            scratch.chmod(0o600)  # Windows removes no file that is read-only
            scratch.unlink()
