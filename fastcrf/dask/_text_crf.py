"""The estimator of texts, fitted on a cluster."""

from functools import partial
from typing import Any, ClassVar, Self

import dask.bag
from distributed import Client

from .._core.pickling import pickled_in
from .._fitting.estimators.text_crf import TextCRF
from ._bags import check_bag
from ._crf import DaskCRF
from ._texts import ClusterTexts
from ._workers import connected


@pickled_in("fastcrf.dask")
class DaskTextCRF(TextCRF):
    """A `fastcrf.TextCRF` that is fitted on a Dask cluster, to a corpus that need not fit on one machine.

    It has the same recipe. One worker learns the tokenizer, the calibration and the context from about a million tokens
    of the corpus. All methods but `fit` run in this process, on ordinary lists.

    Parameters
    ----------
    algorithm, n_jobs
        As in `DaskCRF`.
    features, tokenizer, plain, scheme, c1, c2, max_iter, tol, min_count, all_states
        As in `fastcrf.TextCRF`. Vectors are sent to the workers.
    warm_start, patience, random_state, verbose, checkpoint
        As in `fastcrf.TextCRF`.

    Attributes
    ----------
    model_ : fastcrf.Model
        An ordinary model, which needs no Dask.
    classes_, history_, converged_
        As in `fastcrf.TextCRF`.
    """

    _algorithms: ClassVar[dict[str, Any]] = DaskCRF._algorithms

    def fit(self, bag: dask.bag.Bag, *, client: Client | None = None, validation: Any = None) -> Self:  # type: ignore[override]
        """Train on a bag of texts and their entities.

        Parameters
        ----------
        bag : dask.bag.Bag
            Pairs (text, spans), each as in `fastcrf.TextCRF.fit`.
        client : distributed.Client, default=None
            As in `DaskCRF.fit`.
        validation : pair (texts, spans), default=None
            Held-out texts, which this process scores after each iteration.

        Returns
        -------
        self : DaskTextCRF
            The fitted estimator.

        Raises
        ------
        ValueError
            As `fastcrf.TextCRF.fit` does, and if `bag` is not a bag. The message names the partition and its text.
        """
        check_bag(bag, "(text, spans)")
        self._checked_algorithm()
        with connected(client, self.n_jobs) as connection:
            return self._fit_corpus(partial(ClusterTexts, connection, bag), validation)
