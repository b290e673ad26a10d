"""The standard streams, which may be closed, full, or on a console that lacks a character."""

import errno
import os
import shlex
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, TextIO

import click

from .._core.errors import InputError, Remedy, advised, describe, remedies_of
from .._core.files import check_writable
from .._loading import begins_as_model

FLAGS = {"text_key": "columns", "label_key": "label"}  # where they differ from the names in Python


def _as_flag(name: str, value: Any) -> str:
    flag = FLAGS.get(name, name).replace("_", "-")
    if name == "errors":
        return "--skip-bad"
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if value is ...:
        return f"--{flag} ..."
    typed = ",".join(map(str, value)) if isinstance(value, list) else "tab" if value == "\t" else str(value)
    return f"--{flag} {shlex.quote(typed)}"


def as_flags(remedy: Remedy) -> str:
    """Say how to follow a remedy on the command line."""
    return "pass " + " ".join(_as_flag(name, value) for name, value in remedy.options.items())


def message_of(error: object) -> str:
    """Word an error for the command line, on one line and with nothing in it that would act on a terminal."""
    if isinstance(error, InputError):
        usable = [remedy for remedy in remedies_of(error) if None not in remedy.options.values()]
        error = describe(advised(error, usable), as_flags)
    text = " ".join(str(error).splitlines())
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def silence(stream: TextIO) -> None:
    """Point a stream that has failed at nothing, or Python would fail again as it ends."""
    with suppress(OSError, ValueError), open(os.devnull, "w") as nothing:
        os.dup2(nothing.fileno(), stream.fileno())


def is_closed_pipe(error: OSError) -> bool:
    """Tell whether the reader of standard output has gone, which Windows reports as an invalid argument."""
    is_unnamed = error.errno == errno.EINVAL and error.filename is None
    return sys.platform == "win32" and is_unnamed and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)


class _ForgivingStream:
    """A forgiving stream stands in for standard error, so that a failed message cannot cost the user a model."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
        except (OSError, ValueError):
            silence(self.stream)
        return len(text)

    def flush(self) -> None:
        try:
            self.stream.flush()
        except (OSError, ValueError):
            silence(self.stream)


@contextmanager
def harmless_messages() -> Iterator[None]:
    """Let the work go on, whatever becomes of standard error."""
    stream = sys.stderr
    with open(os.devnull, "w") as nothing:
        sys.stderr = _ForgivingStream(stream or nothing)
        try:
            yield
        finally:
            sys.stderr = stream


def say(message: str) -> None:
    """Write a line to standard error."""
    print(message, file=sys.stderr, flush=True)


def standard_input() -> Any:
    if sys.stdin is None:
        raise OSError("standard input is closed: name a file")
    return sys.stdin.buffer


def standard_output() -> BinaryIO:
    if sys.stdout is None:
        raise OSError("standard output is closed")
    return sys.stdout.buffer


def echo(text: str) -> None:
    """Print a result: in UTF-8 to a file or a pipe, and on a console with escapes for what its encoding lacks."""
    if standard_output().isatty():
        click.echo(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    else:
        click.echo(text.encode("utf-8", "backslashreplace"))


def check_model_path(path: str) -> None:
    """Refuse a path at which a model cannot be saved, or would destroy something else."""
    check_writable(path)
    if os.path.isfile(path) and os.path.getsize(path) and not begins_as_model(path):
        raise ValueError(f"{path} is not a model, and the new one would overwrite it. Name another file, or remove it")


def check_apart_from_output(paths: Iterable[str]) -> None:
    """Refuse to read the file that standard output is written to, which would never end."""
    try:
        output = os.fstat(standard_output().fileno())
    except ValueError:  # it is no file of the system's
        return
    if not stat.S_ISREG(output.st_mode):
        return
    for path in paths:
        try:
            found = os.fstat(standard_input().fileno()) if path == "-" else os.stat(path)
        except (OSError, ValueError):
            continue
        if os.path.samestat(found, output):
            name = "standard input" if path == "-" else path
            raise ValueError(f"{name} is also the output: write that to another file")
