"""The chain's estimator, fitted on a cluster."""

from typing import Any, ClassVar, Self

import dask.bag
from distributed import Client

from .._core.pickling import pickled_in
from .._fitting.estimators.crf import CRF
from ..training import LBFGS
from ._bags import BagPartitions, check_bag
from ._cluster import ClusterObjective
from ._workers import connected


@pickled_in("fastcrf.dask")
class DaskCRF(CRF):
    """A `fastcrf.CRF` that is fitted on a Dask cluster, to a corpus that need not fit on one machine.

    The corpus is a Dask bag: a collection in partitions, which the cluster's workers hold. All methods but `fit` run in
    this process, on ordinary lists.

    Parameters
    ----------
    algorithm : {"auto", "lbfgs"} or fastcrf.training.LBFGS, default="auto"
        "auto" is dual ascent where that applies, and otherwise L-BFGS, as for a warm start.
    n_jobs : int or None, default=-1
        The number of workers in a cluster that `fit` starts, and of threads in the other methods.
    features, c1, c2, max_iter, tol, min_count, all_states, scheme
        As in `fastcrf.CRF`. `min_count` is over the whole corpus.
    warm_start, patience, random_state, verbose, checkpoint
        As in `fastcrf.CRF`.

    Attributes
    ----------
    model_ : fastcrf.Model
        An ordinary model, which needs no Dask.
    classes_, history_, converged_
        As in `fastcrf.CRF`.
    """

    _algorithms: ClassVar[dict[str, Any]] = {"auto": None, "lbfgs": LBFGS()}

    def fit(self, bag: dask.bag.Bag, *, client: Client | None = None, validation: Any = None) -> Self:  # type: ignore[override]
        """Train on a bag of labelled sequences.

        Parameters
        ----------
        bag : dask.bag.Bag
            Pairs (sequence, labels), as from `fastcrf.dask.read_conll`.
        client : distributed.Client, default=None
            The cluster's client. By default it is the current one. If there is none, this fit starts a
            `local_cluster`. Its workers import your script, so call it under `if __name__ == "__main__":`.
        validation : pair (X, y), default=None
            Held-out sequences, which this process scores after each iteration.

        Returns
        -------
        self : DaskCRF
            The fitted estimator.

        Raises
        ------
        ValueError
            As `fastcrf.CRF.fit` does, and if `bag` is not a bag.
        """
        check_bag(bag, "(sequence, labels)")
        plan = self._plan_fit(validation)
        with connected(client, self.n_jobs) as connection:
            objective = ClusterObjective(connection, BagPartitions(connection, bag), plan.features, plan.earlier)
            features, start = objective.features, objective.start
            watchers = plan.watchers(features, start, objective)
            weights = self._optimise(plan.training, objective, start.weights, *watchers)
        return self._finish_fit(plan, features, start.with_weights(weights))
