"""The packages that only some users need."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str, package: str, user: str | None = None) -> Iterator[None]:
    """Turn a failed import in this block into an error that says what to install.

    `user` is the part of fastcrf that needs the package. By default it is our module of the extra's name.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        problem = f"fastcrf.{user or extra} needs the extra fastcrf[{extra}]: pip install {package}"
        raise ModuleNotFoundError(problem, name=error.name) from error
