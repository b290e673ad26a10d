"""The training loop and its stopping rule, with optimisers that follow a script."""

import inspect

import numpy as np
import pytest

from fastcrf.training._convergence import ConvergenceJudge
from fastcrf.training._loop import Ending, TrainingLoop
from fastcrf.training._optimiser import Goal, Iteration

START = np.array([0.0])


def script(*steps, algorithm="lbfgs"):
    """A step is an objective, a dict of an Iteration's fields, or an exception. The weights of step n are [n]."""
    for number, step in enumerate(steps, 1):
        if isinstance(step, BaseException):
            raise step
        fields = step if isinstance(step, dict) else {"objective": step}
        yield Iteration(**{"algorithm": algorithm, "weights": np.array([float(number)]).copy} | fields)


def judging(should_stop):
    judge = ConvergenceJudge()
    judge.should_stop = should_stop
    return judge


never = judging(lambda objectives, iteration: False)
below_5 = judging(lambda objectives, iteration: objectives[-1] < 5)


def doubtful(objective):
    return {"objective": objective, "is_credible": lambda: False}


def start(objective):
    return {"objective": objective, "is_start": True}


def scoring(*scores):
    """A validator that gives the weights [n] the score scores[n]."""
    return lambda weights: {"token_accuracy": scores[int(weights[0])]}


def summary(outcome):
    return outcome.ending, outcome.weights[0], [record["objective"] for record in outcome.history]


class Checkpoints:
    def __init__(self, history=()):
        self.history = list(history)
        self.offered = []

    def offer(self, history, get_weights):
        self.offered.append((len(history), get_weights()[0]))


@pytest.mark.parametrize(
    ("steps", "max_iter", "expected"),
    [
        pytest.param([9, 4, 3], None, (Ending.CONVERGED, 2, [9, 4]), id="the rule is met"),
        pytest.param([9, 4, 3], 2, (Ending.CONVERGED, 2, [9, 4]), id="it is met at the limit"),
        pytest.param([9, 8, 7], 2, (Ending.OUT_OF_ITERATIONS, 2, [9, 8]), id="the limit"),
        pytest.param([9, 8], 0, (Ending.OUT_OF_ITERATIONS, 0, []), id="a limit of 0"),
        pytest.param([9, 8], 5, (Ending.CONVERGED, 2, [9, 8]), id="no further step"),
        pytest.param([9, doubtful(8)], 5, (Ending.STUCK, 2, [9, 8]), id="no further step, in doubt"),
        pytest.param([9, doubtful(4), 3], None, (Ending.STUCK, 2, [9, 4]), id="a stall in doubt"),
        pytest.param([9, doubtful(4), 3], 2, (Ending.OUT_OF_ITERATIONS, 2, [9, 4]), id="in doubt at the limit"),
        pytest.param([start(9), 8, 7, 6], 2, (Ending.OUT_OF_ITERATIONS, 3, [8, 7]), id="a start is no iteration"),
        pytest.param([start(9)], None, (Ending.CONVERGED, 1, [9]), id="a start at the optimum"),
    ],
)
def test_each_ending(steps, max_iter, expected):
    assert summary(TrainingLoop(below_5, max_iter=max_iter).run(script(*steps), START)) == expected


def test_the_history_is_numbered_through_a_change_of_algorithm_and_the_rule_starts_afresh():
    seen, observed = [], []

    def rule(objectives, iteration):
        seen.append((list(objectives), len(observed)))

    steps = [{"objective": each, "algorithm": "dual"} for each in (9, 8)] + [start(8), 7]
    outcome = TrainingLoop(judging(rule), observe=observed.append).run(script(*steps), START)
    assert [(each["iteration"], each["algorithm"]) for each in outcome.history] == [
        (1, "dual"),
        (2, "dual"),
        (3, "lbfgs"),
    ]
    assert seen == [([9], 1), ([9, 8], 2), ([8, 7], 3)]
    assert outcome.last is observed[-1]


def test_the_weights_are_those_of_the_last_iteration_that_was_the_best():
    worse = {"objective": 9, "is_best": False}
    assert TrainingLoop(never).run(script(8, worse, 7, worse), START).weights[0] == 3
    assert TrainingLoop(never).run(script(worse), START).weights[0] == 0


@pytest.mark.parametrize(
    ("scores", "ending", "best", "n_iterations"),
    [
        pytest.param([0.1, 0.5, 0.4, 0.3, 0.9, 0.9], Ending.OUT_OF_PATIENCE, 2, 4, id="it runs out"),
        pytest.param([0.5, 0.4, 0.6, 0.5, 0.5, 0.9], Ending.OUT_OF_PATIENCE, 3, 5, id="a better score renews it"),
        pytest.param([0.5, 0.5, 0.4, 0.9, 0.9, 0.9], Ending.OUT_OF_PATIENCE, 2, 3, id="a tie does not, but is kept"),
        pytest.param([0.1, 0.2, 0.3, 0.4, 0.5, 0.4], Ending.CONVERGED, 5, 6, id="the optimiser ends first"),
    ],
)
def test_patience(scores, ending, best, n_iterations):
    outcome = TrainingLoop(never, validate=scoring(None, *scores), patience=2).run(script(*range(6)), START)
    assert (outcome.ending, outcome.weights[0]) == (ending, best)
    assert [record["validation_token_accuracy"] for record in outcome.history] == scores[:n_iterations]


def test_patience_goes_by_spans_where_there_are_any():
    def validate(weights):
        return {"token_accuracy": weights[0], "span_f1": 1 - weights[0] / 10}

    assert summary(TrainingLoop(never, validate=validate, patience=1).run(script(9, 8, 7), START))[1:] == (1, [9, 8])


def test_without_patience_scores_decide_nothing():
    outcome = TrainingLoop(never, validate=scoring(None, 0.9, 0.5, 0.1)).run(script(9, 8, 7), START)
    assert summary(outcome) == (Ending.CONVERGED, 3, [9, 8, 7])


def test_with_patience_a_checkpoint_gets_only_the_best_weights():
    checkpoints, validate = Checkpoints(), scoring(None, 0.5, 0.4, 0.6, 0.5, 0.5)
    TrainingLoop(never, validate=validate, patience=2, checkpoint=checkpoints).run(script(*range(5)), START)
    assert checkpoints.offered == [(1, 1), (3, 3)]


def test_a_resumed_run_goes_on_from_its_history_and_its_weights():
    checkpoints = Checkpoints([{"iteration": 1, "objective": 20, "seconds": 1000}])
    loop = TrainingLoop(never, max_iter=3, validate=scoring(0.9, 0.5, 0.6), patience=5, checkpoint=checkpoints)
    outcome = loop.run(script(9, 8, 7), START)
    assert summary(outcome) == (Ending.OUT_OF_ITERATIONS, 0, [20, 9, 8])
    assert [(each["iteration"], each["seconds"] >= 1000) for each in outcome.history] == [(n, True) for n in (1, 2, 3)]


def test_the_optimiser_takes_no_step_too_many_and_is_closed():
    iterations = script(9, 8, AssertionError("a step too many"))
    TrainingLoop(never, max_iter=2).run(iterations, START)
    assert inspect.getgeneratorstate(iterations) == inspect.GEN_CLOSED


@pytest.mark.parametrize("where", ["optimiser", "validation"])
def test_ctrl_c_passes_through_and_leaves_the_last_checkpoint(where, capsys):
    def validate(weights):
        if weights[0] == 3:
            raise KeyboardInterrupt
        return {"token_accuracy": weights[0]}

    checkpoints, iterations = Checkpoints(), script(9, 8, KeyboardInterrupt() if where == "optimiser" else 7, 6)
    loop = TrainingLoop(never, verbose=True, validate=validate, checkpoint=checkpoints)
    with pytest.raises(KeyboardInterrupt):
        loop.run(iterations, START)
    assert checkpoints.offered == [(1, 1), (2, 2)]
    assert inspect.getgeneratorstate(iterations) == inspect.GEN_CLOSED
    assert capsys.readouterr().err.endswith("objective=8 validation_token_accuracy=2]\n")  # the bar has ended its line


def n_iterations(algorithm, steps, tol=None):
    return len(TrainingLoop(ConvergenceJudge(tol)).run(script(*steps, algorithm=algorithm), START).history)


@pytest.mark.parametrize(
    ("algorithm", "window", "tol"), [("dual", 1, 1e-4), ("lbfgs", 10, 1e-5), ("sgd", 5, 1e-3), ("adam", 5, 1e-3)]
)
def test_a_stall_is_a_whole_window_that_gains_less_than_tol(algorithm, window, tol):
    assert n_iterations(algorithm, [3000, 2000, *[1000] * 30]) == 3 + window
    for scale in (1000, 0.001):  # below 1, the decrease counts as it is
        slow, fast = (scale - max(scale, 1) * share * tol / window * np.arange(30) for share in (0.9, 1.1))
        assert (n_iterations(algorithm, slow), n_iterations(algorithm, fast)) == (window + 1, 30)
        assert n_iterations(algorithm, fast, tol=2 * tol) == window + 1


def test_a_stall_does_not_count_while_the_gap_is_wide():
    assert n_iterations("dual", [{"objective": 1000, "likely_gap": gap} for gap in (9, 5, 1, 0.5, 0.1, 0.1)]) == 5


def test_a_margin_trainer_stops_after_a_window_without_mistakes():
    assert n_iterations("ap", [3, 0, 0, 1, *[0] * 20]) == 4 + 5
    assert n_iterations("ap", [1] * 20) == 20


@pytest.mark.parametrize(("gap", "ending", "n_steps"), [(0.99, Ending.CONVERGED, 11), (1.01, Ending.STUCK, 30)])
def test_where_a_proof_is_due_the_gap_must_be_within_a_thousandth_of_the_optimum(gap, ending, n_steps):
    judge = ConvergenceJudge(goal=Goal(has_gap=True, must_prove=True))
    outcome = TrainingLoop(judge).run(script(*[{"objective": 1000 + gap, "gap": gap}] * 30), START)
    assert (outcome.ending, len(outcome.history)) == (ending, n_steps)
