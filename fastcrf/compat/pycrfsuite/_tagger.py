"""Tags with a .crfsuite model."""

import contextlib
import math
import os
import sys
import threading
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..._core.arrays import Array
from ..._kernels.likelihood import log_ratio, path_scores
from ..._model import Model, Pipeline
from ..._model.formats import crfsuite
from ...chain import _lattice
from ._dump import ParsedDump
from ._errors import ItemError
from ._items import as_dicts, read_labels


class OpenModel:
    """An open model also remembers the sequence that was last set or tagged. Its session holds that, under the lock."""

    def __init__(self, data: bytes) -> None:
        self.data = data  # which the arrays of `file` lie in
        self.file = crfsuite.unpack(data)
        pipeline = Pipeline(crfsuite.to_scorer(self.file, follows_crfsuite=True))
        self.model = Model(pipeline)
        self.scorer = pipeline.scorer.compiled
        self.label_numbers = pipeline.chain.label_numbers
        self.lock = threading.Lock()
        self.session = self.scorer.tagger.session()
        self.posterior: Array | None = None
        self.tag([])

    def __getstate__(self) -> tuple[bytes, list[dict[bytes, float]]]:
        with self.lock:
            return self.data, as_dicts(self.session.last_input())

    def __setstate__(self, state: tuple[bytes, list[dict[bytes, float]]]) -> None:
        OpenModel.__init__(self, state[0])
        self.tag(state[1])

    def _tag(self, xseq: Any) -> Any:
        self.posterior = None
        try:
            return self.session.tag(xseq)
        except BaseException as error:
            self.session.tag([])
            if isinstance(error, ValueError):
                raise ItemError(error) from None
            raise

    def tag(self, xseq: Any) -> Any:
        with self.lock:
            return self._tag(xseq)

    def best_labels(self) -> list[str]:
        with self.lock:
            path = self.scorer.infer(self.session.last_input(), _lattice.PATH).path
        return [self.file.labels[label] for label in path.tolist()]

    def marginals(self, xseq: Any = None) -> Array:
        with self.lock:
            if xseq is not None:
                self._tag(xseq)
            if self.posterior is None:
                self.posterior = self.scorer.infer(self.session.last_input(), _lattice.MARGINALS).marginals
            return self.posterior

    def probability(self, path: list[int]) -> float:
        with self.lock:
            lattice = _lattice.widened(self.scorer.lattice(self.session.last_input()))
        if len(path) != len(lattice.emissions):
            raise ValueError(f"the sequence has {len(lattice.emissions)} items, but there are {len(path)} labels")
        score = path_scores(lattice, np.array(path, int))
        return math.exp(log_ratio(score, _lattice.infer(lattice, _lattice.LOG_Z).log_z)[0])

    def label_number(self, label: str) -> int:
        if (number := self.label_numbers.get(label)) is None:
            raise RuntimeError(f"the model has no label {label!r}")
        return number


class Tagger:
    """A tagger labels sequences with a model in CRFsuite's format.

    Open a model first. Until then, queries raise ValueError, and `info` and `dump` RuntimeError. The tagger
    remembers its current sequence, the one that was last set or tagged, and `marginal` and `probability` refer to that.

    Examples
    --------
    >>> from fastcrf.compat import pycrfsuite
    >>> trainer = pycrfsuite.Trainer(verbose=False)
    >>> trainer.append([{"word": "Ana"}, {"word": "sings"}], ["NAME", "VERB"])
    >>> trainer.train("model.crfsuite")
    >>> tagger = pycrfsuite.Tagger()
    >>> with tagger.open("model.crfsuite"):
    ...     print(tagger.tag([{"word": "Ana"}, {"word": "sings"}]), tagger.marginal("NAME", 0) > 0.5)
    ['NAME', 'VERB'] True
    """

    _opened: OpenModel | None = None

    def _require(self, error: type[Exception] = ValueError) -> OpenModel:
        if self._opened is None:
            raise error("The tagger is not opened")
        return self._opened

    def _open(self, data: bytes, where: str) -> contextlib.closing[Self]:
        try:
            self._opened = OpenModel(data)
        except ValueError as error:
            raise ValueError(f"Invalid model {where}: {error}") from None
        return contextlib.closing(self)

    def open(self, name: str | bytes | os.PathLike[str]) -> contextlib.closing[Self]:
        """Open a model file, in the place of any model that is open.

        Parameters
        ----------
        name : path
            The whole file is read at once, so it may then change or go.

        Returns
        -------
        context : context manager
            A `with` block on it gives the tagger, and closes it at the end.

        Raises
        ------
        ValueError
            If the file is not a CRFsuite model, or is damaged.
        OSError
            If it cannot be read.
        """
        return self._open(Path(os.fsdecode(name)).read_bytes(), f"file {os.fsdecode(name)!r}")

    def open_inmemory(self, value: bytes) -> contextlib.closing[Self]:
        """Open a model from the bytes of its file.

        Parameters
        ----------
        value : bytes-like
            The tagger keeps the bytes, so the caller need not.

        Returns
        -------
        context : context manager
            As from `open`.

        Raises
        ------
        ValueError
            As `open` does.
        """
        return self._open(value if type(value) is bytes else bytes(memoryview(value)), "bytes")

    def close(self) -> None:
        """Let go of the model and the current sequence, if there are any."""
        self._opened = None

    def labels(self) -> list[str]:
        """List the model's labels.

        Returns
        -------
        labels : list of str
            In the order of the model's file.
        """
        return list(self._require().file.labels)

    def set(self, xseq: Any) -> None:
        """Make a sequence the current one.

        Parameters
        ----------
        xseq : iterable of items
            Each token's attributes; see `ItemSequence`. Those that the model does not know are ignored.
        """
        self._require().tag(xseq)

    def tag(self, xseq: Any = None) -> list[str]:
        """Find the best labels for a sequence.

        Parameters
        ----------
        xseq : iterable of items, default=None
            As in `set`, and it becomes the current sequence. None stands for the current one.

        Returns
        -------
        labels : list of str
            A label for each item.
        """
        opened = self._require()
        return opened.best_labels() if xseq is None else opened.tag(xseq)

    def marginal(self, y: str | bytes, pos: int) -> float:
        """Compute the probability that one item of the current sequence has a label.

        Parameters
        ----------
        y : str or bytes
            The label.
        pos : int
            The item's position, from 0.

        Returns
        -------
        probability : float
            The sum over all label sequences that have `y` there.

        Raises
        ------
        ValueError
            If the position is outside the sequence.
        RuntimeError
            If the model has no such label.
        """
        opened = self._require()
        marginals = opened.marginals()
        if not 0 <= pos < len(marginals):
            raise ValueError(f"position {pos} is outside the sequence, which has {len(marginals)} items")
        return marginals.item(pos, opened.label_number(y if type(y) is str else read_labels([y], 0)[0]))

    def probability(self, yseq: Any) -> float:
        """Compute the probability that the current sequence has exactly these labels.

        Parameters
        ----------
        yseq : iterable of str
            A label for each item.

        Returns
        -------
        probability : float
            From 0 to 1.

        Raises
        ------
        ValueError
            If there are more or fewer labels than items.
        RuntimeError
            If the model lacks one of the labels.
        """
        opened = self._require()
        return opened.probability([opened.label_number(label) for label in read_labels(yseq, 0)])

    def info(self) -> ParsedDump:
        """Describe the model's contents.

        Returns
        -------
        info : object
            It has five dicts. `header` has the fields of the file's header, and `labels` and `attributes` have each
            name's id, all as strings. `transitions` has weights by (from, to), and `state_features` by
            (attribute, label), rounded to six decimals.
        """
        return ParsedDump(self._require(RuntimeError).file)

    def dump(self, filename: str | os.PathLike[str] | None = None) -> None:
        """Write what `info` gives as text.

        Parameters
        ----------
        filename : path, default=None
            The file to write, in UTF-8. By default the text goes to standard output.
        """
        lines = self.info()._lines()
        if filename is None:
            sys.stdout.writelines(lines)
        else:
            Path(filename).write_text("".join(lines), "utf-8", "backslashreplace", "\n")
