"""CRFsuite's settings and stopping rules, over fastcrf's optimisers."""

import math
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Array
from ...training import AROW, SGD, PassiveAggressive, _margin
from ...training._chain import ChainProblem
from ...training._lbfgs import Search
from ...training._problem import Penalty
from ...training._stochastic import Epochs

Settings = dict[str, Any]
SEED = 0


class Iteration(NamedTuple):
    weights: Array
    figures: dict[str, float]  # under the log's names
    is_best: bool = True  # whether to keep these weights, unless later ones are


def _norm(vector: Array) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector, dtype=np.float64))


def _figures(loss: float, weights: Array) -> dict[str, float]:
    return {"Loss": loss, "Feature norm": _norm(weights)}


def _has_levelled(losses: list[float], settings: Settings) -> bool:
    period = settings["period"]
    return 0 < period < len(losses) and losses[-1 - period] - losses[-1] < settings["delta"] * losses[-1]


def _lbfgs(problem: ChainProblem, start: Array, settings: Settings) -> Iterator[Iteration]:
    search = Search(problem, Penalty(settings["c1"], settings["c2"]), start, settings["max_linesearch"])
    losses = [search.value]
    for n_trials, step in islice(search.iterate(settings["num_memories"]), settings["max_iterations"] or None):
        losses.append(search.value)
        figures = _figures(search.value, weights := search.weights()) | {
            "Error norm": _norm(search.slope if search.unit is None else search.slope / search.unit),
            "Active features": int(np.count_nonzero(weights != 0)),
            "Line search trials": n_trials,
            "Line search step": float(step),
        }
        yield Iteration(weights, figures)
        is_flat = figures["Error norm"] <= settings["epsilon"] * max(figures["Feature norm"], 1)
        if is_flat or _has_levelled(losses, settings):
            break
    if not search.is_credible():
        warnings.warn("training did not converge: scale the feature values to about 1", RuntimeWarning, stacklevel=4)


def _descent(problem: ChainProblem, start: Array, c2: float, rate: float) -> Epochs:
    """CRFsuite's rate 1 / (lambda (t0 + t)), where lambda is 2 c2 / N, is this decay."""
    return Epochs(problem, Penalty(0, c2), start, SGD(rate, decay=2 * c2 * rate, batch_size=1), None)


def _calibrate(problem: ChainProblem, start: Array, settings: Settings, sample: Array) -> float:
    """The rate that does best in a pass over the sample. It tries ever larger ones, and then ever smaller ones."""
    penalty = Penalty(0, settings["c2"] * len(sample) / len(problem.costs))
    untrained = np.diff(problem.corpus.batch.bounds)[sample].sum() * math.log(problem.structure.n_labels)
    first, factor, n_wanted = (settings[f"calibration.{name}"] for name in ("eta", "rate", "candidates"))
    rate, is_rising, n_good, best, lowest = first, True, 0, None, untrained
    for _ in range(settings["calibration.max_trials"] if n_wanted else 0):
        try:
            loss, weights = _descent(problem, start, settings["c2"], rate).visit(sample, 0)
            loss += penalty.at(weights)
        except ValueError:  # it diverged
            loss = math.inf
        if loss < lowest:
            best, lowest = rate, loss
        n_good += loss < untrained
        if is_rising and (n_good == n_wanted or not loss < untrained):
            rate, is_rising, n_good = first, False, 0
        elif n_good == n_wanted:
            break
        rate *= factor if is_rising else 1 / factor
    return best or first


def _l2sgd(problem: ChainProblem, start: Array, settings: Settings) -> Iterator[Iteration]:
    random, n_sequences, losses = np.random.default_rng(SEED), len(problem.costs), []
    rate = _calibrate(problem, start, settings, random.permutation(n_sequences)[: settings["calibration.samples"]])
    epochs = _descent(problem, start, settings["c2"], rate)
    for epoch in range(settings["max_iterations"]):
        loss, weights = epochs.visit(random.permutation(n_sequences), epoch)
        losses.append(loss + epochs.penalty.at(weights))
        figures = {"Loss": losses[-1], "Feature L2-norm": _norm(weights)}
        yield Iteration(weights, figures, losses[-1] <= min(losses))
        if _has_levelled(losses, settings):
            break


def _by_margin(problem: ChainProblem, start: Array, settings: Settings, rule: _margin.Settings) -> Iterator[Iteration]:
    passes = _margin.epochs(problem, start, rule, np.random.default_rng(SEED))
    for loss, weights in islice(passes, settings["max_iterations"]):
        yield Iteration(weights, _figures(loss, weights))
        mean = loss / len(problem.costs)
        if mean < settings["epsilon"] or (mean == 0 and isinstance(rule, AROW)):
            break


def iterations(algorithm: str, problem: ChainProblem, start: Array, settings: Settings) -> Iterator[Iteration]:
    if algorithm in ("lbfgs", "l2sgd"):
        return (_lbfgs if algorithm == "lbfgs" else _l2sgd)(problem, start, settings)
    rule: _margin.Settings = _margin.Perceptron()
    if algorithm == "pa":
        rule = PassiveAggressive(*(settings[name] for name in ("type", "c", "error_sensitive", "averaging")))
    elif algorithm == "arow":
        rule = AROW(settings["variance"], settings["gamma"])
    return _by_margin(problem, start, settings, rule)
