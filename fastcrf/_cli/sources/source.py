"""What the commands can ask of their data, whatever its kind."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..._core.errors import InputError, Place, located
from ..._data.sequences import LabelledTokens
from ..._data.text_file import TextFile, open_text
from ..._model.pipeline import TrainedOn
from ..expectation import Expectation
from ..options import DataOptions
from ..output import standard_input
from ..tagging import TagCommand, Work


class LabelledData(NamedTuple):
    """Labelled data has the arguments of `fit`. They may be streams, which are read in step."""

    X: Iterable[Any]  # sequences of tokens, or texts
    y: Iterable[Any]  # their labels, or their spans
    sample_weight: Iterable[float] | None = None

    def listed(self) -> tuple[list[Any], list[Any]]:
        pairs = list(zip(self.X, self.y, strict=True))
        return [sequence for sequence, _ in pairs], [labels for _, labels in pairs]


def is_live(path: str) -> bool:
    """Tell whether DATA is a pipe or a terminal, and no file that is all there."""
    if path != "-":
        return not os.path.isfile(path)
    try:  # on Windows, a pipe claims to be seekable
        return not stat.S_ISREG(os.fstat(standard_input().fileno()).st_mode)
    except ValueError:  # it is no file of the system's
        return not standard_input().seekable()


@contextmanager
def open_data(path: str, encoding: str, answers_at_once: bool = False) -> Iterator[TextFile]:
    """Open a file as the commands name it: "-" is standard input."""
    if path == "-":
        yield TextFile(standard_input(), "standard input", encoding, answers_at_once and is_live(path))
        return
    with open_text(path, encoding) as file:
        file.is_live = answers_at_once and is_live(path)
        yield file


class Source(ABC):
    """A source is one open DATA. It is read once, either for its examples or to be tagged."""

    holds: str  # for messages
    has_texts = False  # or else tokens
    has_records = False  # which may be bad, and be skipped
    features: str | None = None  # that a CRF needs for such tokens, in the place of templates
    width = 1  # of the tokens, once `examples` has chosen their columns

    def __init__(self, path: str, options: DataOptions, expected: Expectation) -> None:
        self.path = path
        self.name = "standard input" if path == "-" else path
        self.options = options
        self.expected = expected

    def examples(self) -> LabelledData:
        """Read the data with its labels or spans."""
        raise ValueError(f"{self.name} is read as {self.holds}, which have no labels")

    def labelled_tokens(self) -> Iterator[LabelledTokens] | None:
        """Read the examples as batches that know their documents, or give None if they are not of raw tokens."""
        return None

    @abstractmethod
    def tagging(self, tagger: TagCommand) -> Work:
        """Plan the work of tagging the data."""

    def finish(self) -> None:
        """Report what was skipped while tagging."""
        return

    def trained_on(self) -> TrainedOn | None:
        """Give what a model should remember of this file, once `examples` has been called."""
        return None

    def summary(self) -> str | None:
        """Say which parts of the file were taken, where there was a choice."""
        return None

    def place_of(self, sequence: int, token: int | None) -> Place | None:
        """Find where one of the examples stands in the file."""
        return None

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Make an error at one of the examples name its place in the file."""
        try:
            yield
        except InputError as error:
            if error.path is not None or error.sequence is None:
                raise
            raise located(error, self.place_of(error.sequence, error.token)) from None
