"""A factor graph with given tables."""

import math
import numbers
import reprlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, bounds_of
from .._core.checks import as_array
from .._core.pickling import Versioned, pickled_in
from .._kernels.contract.graph import MAX_ENTRIES, Contradiction, FactorGroup, FactorKind, GraphScores
from . import _cuts
from ._checks import as_variables, first_true
from ._engine import ExactBudget, InferenceEngine, PropagationSchedule, check_method, score_of, with_evidence

MAX_SCORE = 1e100
BUDGET = ExactBudget(entries=1 << 24, times=2)
FEW_FACTORS = 16  # so few factors fill no vector, so they get a table each and join others of their shape


@pickled_in("fastcrf.graph")
class Inference(NamedTuple):
    """The result of `FactorGraph.infer`.

    Attributes
    ----------
    marginals : ndarray or list of ndarray
        `marginals[v]` has the probability of each state of variable v. It is a 2-D array if all variables have as many
        states, and a list otherwise.
    log_partition : float
        log Z, summed over the assignments that fit the evidence. Unless `exact`, it is the Bethe estimate.
    exact : bool
        Whether the results are exact, and not belief propagation's approximation.
    converged : bool
        False if belief propagation's messages were still moving after `max_iter` sweeps.
    n_iter : int
        The sweeps of belief propagation, or 0 for an exact result.
    """

    marginals: Any
    log_partition: float
    exact: bool
    converged: bool
    n_iter: int


@pickled_in("fastcrf.graph")
class Decoding(NamedTuple):
    """The result of `FactorGraph.decode`.

    Attributes
    ----------
    states : ndarray of int
        The state of each variable.
    score : float
        The sum of the log-potentials at these states.
    exact : bool
        Whether it is certain that no other states score higher.
    converged : bool
        False if belief propagation's messages, or expansion's states, were still moving after `max_iter`.
    n_iter : int
        The sweeps of belief propagation or the rounds of expansion, or 0 for an exact result.
    """

    states: Array
    score: float
    exact: bool
    converged: bool
    n_iter: int


def _as_scores(given: ArrayLike, name: str) -> Array:
    scores = as_array(given, name, "biuf").astype(np.float64, order="C")
    if not -MAX_SCORE <= scores.min(initial=0) <= scores.max(initial=0) <= MAX_SCORE:
        is_bad = ~(np.abs(scores) <= MAX_SCORE) & (scores != -np.inf)
        if is_bad.any():
            at = first_true(is_bad)
            raise ValueError(f"{name}{list(at) or ''} is {scores[at]}, not -inf or a number within ±{MAX_SCORE:g}")
    return scores


def _recognise_potts(group: FactorGroup, tables: Array) -> tuple[FactorGroup, Array]:
    """Turn tables with one value on the diagonal and one off it into Potts factors, which are linear in the states."""
    n_states = group.shape[0]
    if group.shape == (n_states, n_states) and n_states > 2:
        columns = 1 - np.eye(n_states, dtype=np.int8).ravel()
        # The first table alone rules most groups out.
        if all((some == some[:, columns]).all() for some in (tables[:1], tables)):
            return group._replace(kind=FactorKind.POTTS), tables[:, :2].copy()
    return group, tables


def _concatenated(parts: list[tuple[FactorGroup, Array]]) -> tuple[FactorGroup, Array]:
    """Join groups of one kind and shape into one, with a table for each factor."""
    groups = [group for group, _ in parts]
    variables = np.concatenate([group.variables for group in groups])
    own_tables = [tables.repeat(group.n_factors, 0) if group.is_shared else tables for group, tables in parts]
    return groups[0]._replace(variables=variables, is_shared=False), np.concatenate(own_tables)


def _impossible(evidence: Any) -> str:
    cause = f"the evidence {reprlib.repr(dict(evidence))}" if evidence else "every assignment"
    return f"{cause} is impossible"


@pickled_in("fastcrf.graph")
class FactorGraph(Versioned):
    """A distribution over discrete variables, defined by factors that each score a few of them.

    p(states) is proportional to exp(the sum of each factor's log-potential at its variables' states). A new graph has
    no factors: add them with `add_factors` and `add_potts`, and then call `infer` or `decode`.

    Parameters
    ----------
    cardinalities : array-like of int
        Each variable's number of states. Variables and states are numbered from 0.

    Raises
    ------
    ValueError
        If a variable has no state, or all together have more than 2 ** 28.

    Examples
    --------
    >>> from fastcrf.graph import FactorGraph
    >>> graph = FactorGraph([2, 2])
    >>> graph.add_factors([[0]], [0, 1])  # variable 0 prefers state 1
    >>> graph.add_potts([[0, 1]], 2)  # and the two prefer to agree
    >>> graph.infer().marginals.round(2).tolist()
    [[0.27, 0.73], [0.32, 0.68]]
    >>> graph.decode().states.tolist()
    [1, 1]
    """

    def __init__(self, cardinalities: ArrayLike) -> None:
        sizes = as_array(cardinalities, "cardinalities", "iu")
        if sizes.ndim != 1:
            raise ValueError("cardinalities must list each variable's number of states, as in [2, 2, 3]")
        if sizes.min(initial=1) < 1:
            raise ValueError(f"variable {sizes.argmin()} has {sizes.min()} states, and needs at least 1")
        if sizes.sum(dtype=float) > MAX_ENTRIES:
            raise ValueError(f"the variables have more than {MAX_ENTRIES:,} states in all")
        self._sizes = sizes.astype(np.int32)
        self._starts = bounds_of(sizes.astype(np.int32))
        self._unary = np.zeros(self._starts[-1])
        self._constant = 0.0
        self._groups: list[tuple[FactorGroup, Array]] = []  # each with its tables

    @classmethod
    def _from_scores(cls, starts: Array, groups: list[FactorGroup], scores: GraphScores) -> Self:
        graph = cls(np.diff(starts))
        graph._unary = scores.unary
        graph._groups = list(zip(groups, scores.tables, strict=True))
        return graph

    @property
    def cardinalities(self) -> Array:
        """Each variable's number of states, as a new array."""
        return self._sizes.astype(np.intp)

    def _shape_of(self, variables: Array) -> tuple[int, ...]:
        """Find the numbers of states of a factor's variables, which must be the same for all the factors."""
        shapes = self._sizes[variables]
        if (differs := shapes != shapes[:1]).any():
            factor = first_true(differs)[0]
            raise ValueError(
                f"factor {factor}: its variables have {shapes[factor].tolist()} states, but those of factor 0 have "
                f"{shapes[0].tolist()}. Add the factors of each shape in a call of their own"
            )
        return tuple(shapes[0].tolist())

    def add_factors(self, variables: ArrayLike, log_potentials: ArrayLike) -> None:
        """Add factors of one shape, given their tables.

        Both arrays are copied. Tables of pairs that have one value on the diagonal and one off it are recognised, and
        are as fast as those of `add_potts`.

        Parameters
        ----------
        variables : array-like of int, shape (n_factors, arity)
            A row for each factor, with the variables that it joins. Those in one column must have as many states.
        log_potentials : array-like
            One table that all the factors share, or a table for each. A table has an axis for each variable, with an
            entry for each of its states. -inf forbids an assignment.

        Raises
        ------
        ValueError
            If a variable does not exist or is twice in a row, if the shapes do not fit, or if an entry is neither -inf
            nor within ±1e100. The graph is then unchanged.

        Examples
        --------
        >>> import numpy as np
        >>> from fastcrf.graph import FactorGraph
        >>> graph = FactorGraph([2, 2, 3])
        >>> graph.add_factors([[0], [1]], [[0, 2], [0, 1]])  # a table each
        >>> graph.add_factors([[0, 2], [1, 2]], [[1, 0, 0], [0, -np.inf, 3]])  # one for both
        >>> graph.decode().states.tolist()
        [1, 1, 2]
        """
        scopes = as_variables(variables, len(self._sizes))
        if not len(scopes):
            return
        shape = self._shape_of(scopes)
        if math.prod(shape) > MAX_ENTRIES:
            raise ValueError(f"a table has more than {MAX_ENTRIES:,} entries")
        tables = as_array(log_potentials, "log_potentials", "biuf")
        if tables.shape not in (shape, (len(scopes), *shape)):
            raise ValueError(
                f"log_potentials has the shape {tables.shape}, but factor 0, on {scopes[0].tolist()}, needs "
                f"{shape}, or {(len(scopes), *shape)} for a table each"
            )
        group = FactorGroup(FactorKind.TABLE, shape, scopes, is_shared=tables.shape == shape)
        tables = _as_scores(tables, "log_potentials").reshape(group.n_tables, -1)
        if len(shape) == 1:  # a factor on one variable joins nothing, and only adds to that one's scores
            cells = self._starts[scopes] + np.arange(shape[0])
            np.add.at(self._unary, cells.ravel(), np.broadcast_to(tables, cells.shape).ravel())
        else:
            self._groups.append(_recognise_potts(group, tables))

    def add_potts(self, variables: ArrayLike, weights: ArrayLike) -> None:
        """Add pairs that score their weight where both states are the same, and 0 otherwise.

        No table is made, so belief propagation takes time linear in the number of states.

        Parameters
        ----------
        variables : array-like of int, shape (n_factors, 2)
            The pairs. All their variables must have as many states.
        weights : float or array-like of shape (n_factors,)
            One weight for all the pairs, or one for each. -inf forbids a pair to agree.

        Raises
        ------
        ValueError
            As `add_factors` does.

        Examples
        --------
        Colour a triangle so that no neighbours agree. There are six ways.

        >>> import numpy as np
        >>> from fastcrf.graph import FactorGraph
        >>> graph = FactorGraph([3, 3, 3])
        >>> graph.add_potts([[0, 1], [1, 2], [2, 0]], -np.inf)
        >>> round(float(np.exp(graph.infer().log_partition)))
        6
        """
        scopes = as_variables(variables, len(self._sizes))
        if not len(scopes):
            return
        shape = self._shape_of(scopes)
        agree = _as_scores(weights, "weights")
        if shape != (shape[0],) * 2:
            raise ValueError(f"factor 0: its variables have {list(shape)} states, but Potts needs an equal pair")
        if agree.shape not in ((), (len(scopes),)):
            raise ValueError(f"weights has the shape {agree.shape}, but must be one number or {len(scopes)}")
        group = FactorGroup(FactorKind.POTTS, shape, scopes, is_shared=agree.shape == ())
        self._groups.append((group, np.column_stack([agree.ravel(), np.zeros(agree.size)])))

    def _fixed(self, evidence: Any) -> Array:
        """Check the evidence, and give each variable its state there, or -1."""
        fixed = np.full(len(self._sizes), -1)
        if evidence is None:
            return fixed
        if not isinstance(evidence, Mapping):
            raise ValueError(f"evidence must map variables to states, as in {{3: 1}}, not be {reprlib.repr(evidence)}")
        for variable, state in evidence.items():
            if not isinstance(variable, numbers.Integral) or not 0 <= int(variable) < len(fixed):
                raise ValueError(f"evidence: there is no variable {variable!r}; the graph has {len(fixed)}, from 0")
            n_states = self._sizes[int(variable)]
            if not isinstance(state, numbers.Integral | np.bool_) or not 0 <= int(state) < n_states:
                raise ValueError(f"evidence: variable {variable} has no state {state!r}; it has {n_states}, from 0")
            fixed[int(variable)] = state
        return fixed

    def _merged_groups(self) -> Iterator[tuple[FactorGroup, Array]]:
        small = defaultdict(list)
        for group, tables in self._groups:
            if group.n_factors < FEW_FACTORS:
                small[group.kind, group.shape].append((group, tables))
            else:
                yield group, tables
        for parts in small.values():
            yield _concatenated(parts) if len(parts) > 1 else parts[0]

    @contextmanager
    def _engine(self, evidence: Any, method: str) -> Iterator[tuple[InferenceEngine, GraphScores]]:
        merged = list(self._merged_groups())
        method = check_method("method", method)
        fixed = self._fixed(evidence)
        engine = InferenceEngine(self._starts, [group for group, _ in merged], fixed, method, BUDGET)
        try:
            yield engine, GraphScores(self._unary, [tables for _, tables in merged])
        except Contradiction as found:
            raise ValueError(f"{_impossible(evidence)}: the factors leave variable {found.variable} no state") from None

    def _cut(self, evidence: Any, max_iter: int) -> Decoding:
        merged = list(self._merged_groups())
        groups = [group for group, _ in merged]
        scores = GraphScores(self._unary, [tables for _, tables in merged])
        scores = with_evidence(self._starts, scores, self._fixed(evidence))
        states, is_exact, converged, n_rounds = _cuts.decode(self._starts, groups, scores, max_iter)
        if states is None or (score := score_of(self._starts, groups, scores, states)) == -np.inf:
            raise ValueError(_impossible(evidence))
        return Decoding(states.astype(np.intp), score + self._constant, is_exact, converged, n_rounds)

    def infer(
        self,
        evidence: Mapping[int, int] | None = None,
        method: str = "auto",
        max_iter: int = 200,
        damping: float = 0.5,
        tol: float = 1e-5,
    ) -> Inference:
        """Find each variable's marginal probabilities, and log Z.

        Parameters
        ----------
        evidence : dict of int to int, optional
            The known states of some variables. The results are conditional on them.
        method : {"auto", "exact", "bp"}, default "auto"
            "exact" uses a junction tree. "bp" is loopy belief propagation, which is exact only on a graph with no
            loops. "auto" is exact when that is cheap.
        max_iter : int, default 200
            The most sweeps of belief propagation.
        damping : float, default 0.5
            The share of each old message that a sweep keeps. It is at least 0, and below 1.
        tol : float, default 1e-5
            Belief propagation has converged when no message's log m would move by over tol * (1 + |m|).

        Returns
        -------
        Inference
            The marginals and log Z, and whether they are exact.

        Raises
        ------
        ValueError
            If no assignment that fits the evidence is allowed, which belief propagation may fail to notice. Also if
            `method` is "exact" and that would take too much memory.

        Examples
        --------
        >>> from fastcrf.graph import FactorGraph
        >>> graph = FactorGraph([2, 2])
        >>> graph.add_potts([[0, 1]], 2)
        >>> result = graph.infer(evidence={0: 1})
        >>> result.marginals[1].round(2).tolist(), result.exact
        ([0.12, 0.88], True)
        """
        schedule = PropagationSchedule.checked(max_iter, damping, tol)
        with self._engine(evidence, method) as (engine, scores):
            (log_z, (flat, _)), convergence = engine.beliefs(scores, schedule)
        is_even = len(self._sizes) and self._sizes.min() == self._sizes.max()
        marginals = flat.reshape(len(self._sizes), -1) if is_even else np.split(flat, self._starts[1:])[:-1]
        return Inference(marginals, log_z + self._constant, bool(engine.tree), *convergence)

    def decode(
        self,
        evidence: Mapping[int, int] | None = None,
        method: str = "auto",
        max_iter: int = 200,
        damping: float = 0.5,
        tol: float = 1e-5,
    ) -> Decoding:
        """Find the states with the highest joint score.

        Parameters
        ----------
        evidence, max_iter, damping, tol
            As for `infer`.
        method : {"auto", "exact", "bp", "cut"}, default "auto"
            As for `infer`, but belief propagation is max-product here, and may miss the best states. "cut" is for pairs
            that prefer to agree. With two states it is exact, on a graph of any shape. With more it makes up to
            `max_iter` rounds of alpha-expansion, which needs each pair's cost to be a metric, as that of Potts is.

        Returns
        -------
        Decoding
            The states and their score, and whether they are certain to be the best.

        Raises
        ------
        ValueError
            As `infer` does, and if belief propagation finds no allowed assignment. Also if `method` is
            "cut" and a factor does not suit it.

        Examples
        --------
        >>> from fastcrf.graph import FactorGraph
        >>> graph = FactorGraph([2, 2, 2])
        >>> graph.add_potts([[0, 1], [1, 2]], [1, -1])
        >>> best = graph.decode(evidence={0: 1})
        >>> best.states.tolist(), best.score
        ([1, 1, 0], 1.0)
        """
        schedule = PropagationSchedule.checked(max_iter, damping, tol)
        if isinstance(method, str) and method == "cut":
            return self._cut(evidence, schedule.max_iter)
        with self._engine(evidence, method) as (engine, scores):
            states, score, convergence = engine.decode(scores, schedule)
        if score == -np.inf:
            raise ValueError('belief propagation found no allowed assignment. method="exact" tells if there is one')
        return Decoding(states, score + self._constant, bool(engine.tree), *convergence)

    def __repr__(self) -> str:
        n_factors = sum(group.n_factors for group, _ in self._groups)
        return f"<fastcrf.graph.FactorGraph: {len(self._sizes):,} variables, {n_factors:,} factors that join them>"
