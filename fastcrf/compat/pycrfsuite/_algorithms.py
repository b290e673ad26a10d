"""CRFsuite's settings and stopping rules, in the terms of fastcrf's training loop."""

import math
from typing import Any

import numpy as np

from ..._core.arrays import Array
from ..._fitting.chain_objective import ChainObjective
from ...training import AROW, LBFGS, SGD, PassiveAggressive, _lbfgs, _margin, _stochastic
from ...training._convergence import ConvergenceJudge
from ...training._objective import Penalty
from ...training._optimiser import Goal, Iteration, Iterations, Task
from ...training._stochastic import StreamPosition

Params = dict[str, Any]
Figures = dict[str, float]  # of an iteration, under the log's names

SEED = 0


def _norm(vector: Array) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector, dtype=np.float64))


def figures_of(iteration: Iteration, weights: Array) -> Figures:
    norm_name = "Feature L2-norm" if iteration.algorithm == "sgd" else "Feature norm"
    figures = {"Loss": iteration.objective, norm_name: _norm(weights)}
    if iteration.line_search:
        figures["Error norm"] = _norm(iteration.line_search.slope())
        figures["Active features"] = int(np.count_nonzero(weights != 0))
        figures["Line search trials"] = iteration.line_search.n_trials
        figures["Line search step"] = float(iteration.line_search.step)
    return figures


class CRFsuiteJudge(ConvergenceJudge):
    """This judge stops where CRFsuite would. `figures` must be set to those of each iteration first."""

    def __init__(self, algorithm: str, params: Params, n_sequences: int) -> None:
        super().__init__()
        self.algorithm = algorithm
        self.params = params
        self.n_sequences = n_sequences
        self.figures: Figures = {}

    def should_stop(self, objectives: list[float], iteration: Iteration) -> bool:
        algorithm, params, figures, last = self.algorithm, self.params, self.figures, objectives[-1]
        if algorithm not in ("lbfgs", "l2sgd"):
            return last / self.n_sequences < params["epsilon"] or (last == 0 and algorithm == "arow")
        if algorithm == "lbfgs" and figures["Error norm"] <= params["epsilon"] * max(figures["Feature norm"], 1):
            return True
        period = params["period"]
        return 0 < period < len(objectives) and objectives[-1 - period] - last < params["delta"] * last


def _sgd(task: Task[ChainObjective], rate: float) -> SGD:
    """Make the settings of CRFsuite's rate, 1 / (lambda (t0 + t)), where lambda is 2 c2 / N."""
    return SGD(rate, decay=2 * task.penalty.c2 * rate, batch_size=1)


def _trial_loss(task: Task[ChainObjective], rate: float, sample: Array) -> float:
    penalty = Penalty(0, task.penalty.c2 * len(sample) / len(task.objective.costs))
    try:
        loss, weights = _stochastic.Epochs(task, _sgd(task, rate), StreamPosition()).visit(sample, 0)
    except ValueError:  # it diverged
        return math.inf
    return loss + penalty.at(weights)


def _calibrate(task: Task[ChainObjective], params: Params) -> float:
    """Find the rate that does best in a pass over a sample, among ever larger ones and then ever smaller ones."""
    objective = task.objective
    sample = task.random.permutation(len(objective.costs))[: params["calibration.samples"]]
    untrained = np.diff(objective.corpus.batch.bounds)[sample].sum() * math.log(objective.structure.n_labels)
    first, factor, n_wanted = (params[f"calibration.{name}"] for name in ("eta", "rate", "candidates"))
    rate = best = first
    lowest = untrained
    is_rising = True
    n_good = 0
    if not n_wanted:
        return best
    for _ in range(params["calibration.max_trials"]):
        loss = _trial_loss(task, rate, sample)
        if loss < lowest:
            best = rate
            lowest = loss
        n_good += loss < untrained
        if is_rising and (n_good == n_wanted or not loss < untrained):
            rate = first
            is_rising = False
            n_good = 0
        elif n_good == n_wanted:
            break
        rate *= factor if is_rising else 1 / factor
    return best


def iterate(algorithm: str, params: Params, objective: ChainObjective, start: Array) -> Iterations:
    task = Task(objective, Penalty(params.get("c1", 0), params.get("c2", 0)), start, np.random.default_rng(SEED))
    if algorithm == "lbfgs":
        return _lbfgs.iterate(task, LBFGS(params["num_memories"]), Goal(), params["max_linesearch"])
    if algorithm == "l2sgd":
        return _stochastic.iterate(task, _sgd(task, _calibrate(task, params)), StreamPosition(), running_loss=True)
    if algorithm == "pa":
        options = (params[name] for name in ("type", "c", "error_sensitive", "averaging"))
        return _margin.iterate(task, PassiveAggressive(*options))
    if algorithm == "arow":
        return _margin.iterate(task, AROW(params["variance"], params["gamma"]))
    return _margin.iterate(task, _margin.Perceptron())
