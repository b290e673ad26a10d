"""The `fastcrf` command. Results go to standard output, and an error is one line on standard error."""

import sys
import warnings
from typing import NoReturn

import click

from .._core import VERSION
from .._kernels import backend
from .bench import bench
from .convert import convert
from .distill import distill
from .evaluate import evaluate
from .inspect import inspect
from .output import harmless_messages, is_closed_pipe, message_of, say, silence
from .tag import tag
from .train import train


@click.group(
    commands=[train, distill, tag, evaluate, inspect, convert, bench],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(VERSION, message=f"fastcrf %(version)s ({backend()})")
def commands() -> None:
    """Trains and runs conditional random fields on texts, column files and CoNLL-U."""


def _say(kind: str, message: object) -> None:
    say(f"fastcrf: {kind}: {message_of(message)}")


def _fail(message: object, status: int = 1) -> NoReturn:
    _say("error", message)
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    if not (sys.argv[1:] if arguments is None else arguments):
        click.echo(
            commands.get_help(click.Context(commands, info_name="fastcrf", **commands.context_settings)), err=True
        )
        sys.exit(2)
    with warnings.catch_warnings(), harmless_messages():
        warnings.showwarning = lambda message, *_, **__: _say("warning", message)
        try:
            commands.main(arguments, "fastcrf", standalone_mode=False, windows_expand_args=False)
        except click.ClickException as error:
            _fail(error.format_message(), error.exit_code)
        except click.Abort:
            _fail("interrupted", 130)
        except OSError as error:
            if is_closed_pipe(error):
                silence(sys.stdout)
                sys.exit(1)
            _fail(f"{error.filename}: {error.strerror}" if error.filename else error)
        except (ValueError, ImportError) as error:
            _fail(error)
        except MemoryError as error:
            _fail(f"out of memory: {error}" if str(error) else "out of memory")
