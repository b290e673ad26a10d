"""A fit's progress on disk: an ordinary model file that keeps its zeros, with the settings and the history."""

import hashlib
import math
import operator
import os
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from .._core.arrays import Array
from .._core.files import FilePath, check_writable, write_atomically
from .._features.features import Features
from .._features.templates.templates import Templates
from .._model.formats import container, native
from .._model.parameters import Parameters
from .._model.scorer import Scorer
from ..training._loop import History
from ..training._objective import ConvexObjective, Penalty, exact_value
from .settings import FeatureSettings

PAUSE = 20  # between writes, in multiples of the last one's time
ROUNDING = 1e-5  # how far one objective may differ between backends and partitionings


def _hash_of(settings: FeatureSettings, penalty: Penalty) -> str:
    features = settings.features._identity() if isinstance(settings.features, Templates) else settings.features
    spelled = ascii((features, settings.min_count, bool(settings.all_states), settings.scheme, *penalty))
    return hashlib.sha256(spelled.encode()).hexdigest()


def _first_format(progress: dict[str, Any]) -> int:
    """Give the format of the fit's first checkpoint. Those before 3 did not record it."""
    return operator.index(progress.get("first_format", 2))


class Checkpoint:
    def __init__(self, path: FilePath, settings: FeatureSettings, penalty: Penalty) -> None:
        self.path = Path(path)
        self.penalty = penalty
        self.settings_hash = _hash_of(settings, penalty)
        self.first_format = container.FORMAT_VERSION
        self.next_write = 0.0
        self.has_warned = False
        self.saved: Scorer | None = None
        self.history: History = []
        check_writable(path)
        if self.path.exists():
            self._read(settings)

    def _read(self, settings: FeatureSettings) -> None:
        with container.reading(f"the checkpoint {self.path}"):
            contents = container.unpack(self.path.read_bytes())
            progress = contents.fields.get("checkpoint")
            if not progress:
                raise ValueError("it is a finished model. Name a file that training may replace and remove")
            self.saved = native.read_scorer(contents)
            self.history = progress["history"]
            if not self.history or not all(math.isfinite(each["objective"] + each["seconds"]) for each in self.history):
                raise ValueError("its history is malformed")
            self.first_format = _first_format(progress)
            # A fit with features=None has chosen its templates, which this one may name.
            is_same = settings.features == self.saved.features.templates
            is_ours = progress["settings"] == self.settings_hash or (
                is_same and progress["settings"] == _hash_of(settings._replace(features=None), self.penalty)
            )
        if not is_ours:
            raise self._mismatch("features, penalties or other settings")

    def _mismatch(self, what: str) -> ValueError:
        return ValueError(f"the checkpoint {self.path} is from a fit with other {what}. Remove it to start afresh")

    def begin(self, features: Features, start: Parameters, objective: ConvexObjective) -> None:
        """Refuse data other than the saved fit's, once it is read. `start` has the saved weights, if there are any.

        The same data needs no new weight, and gives the saved objective, in whatever order it comes.
        """
        self.features = features
        self.start = start
        if not self.saved:
            return
        is_saved = partial(math.isclose, self.history[-1]["objective"], rel_tol=ROUNDING, abs_tol=1e-3)
        is_near = is_saved(objective.evaluate(start.weights) + self.penalty.at(start.weights))
        is_near = is_near or is_saved(exact_value(objective, self.penalty, start.weights))
        if objective.size != self.saved.parameters.structure.size or not is_near:
            raise self._mismatch("data")

    def offer(self, history: History, get_weights: Callable[[], Array]) -> None:
        began = time.monotonic()
        if began < self.next_write:
            return
        contents = native.to_contents(Scorer.of(self.features, self.start.with_weights(get_weights())))
        contents.fields["checkpoint"] = {
            "settings": self.settings_hash,
            "history": history,
            "first_format": self.first_format,
        }
        try:
            write_atomically(self.path, container.pack(contents), keeps_new=False)
        except OSError as error:
            if not self.has_warned:
                warnings.warn(f"cannot write the checkpoint {self.path}, but training goes on: {error}", stacklevel=2)
            self.has_warned = True
        self.next_write = began + (1 + PAUSE) * (time.monotonic() - began)


def remove_checkpoint(path: FilePath) -> None:
    try:
        Path(path).unlink(missing_ok=True)
    except OSError as error:
        warnings.warn(f"training is done, but cannot remove the checkpoint {path}: {error}", stacklevel=2)


def began_before_format_3(path: object) -> bool:
    """Tell whether there is a checkpoint of a fit that read its words as they are written, and its texts uncut."""
    if not isinstance(path, str | os.PathLike) or not Path(path).is_file():
        return False
    with container.reading(f"the checkpoint {path}"):
        progress = container.unpack(Path(path).read_bytes()).fields.get("checkpoint")
        return bool(progress and _first_format(progress) < 3)
