"""Tagging a bag."""

import warnings
from collections.abc import Iterable
from typing import Any

import dask.bag

from .._loading import from_bytes
from .._model import Model, pipeline_of
from ._workers import current_client


def _tag(sequences: Iterable[Any], model: Model) -> list[list[Any]]:
    try:
        return model.predict(sequences, n_jobs=1)
    except ValueError as error:
        raise ValueError(f"in a partition of the bag, {error}") from None


def predict(model: Model, bag: dask.bag.Bag) -> dask.bag.Bag:
    """Find the best labels for each sequence of a Dask bag.

    Parameters
    ----------
    model : fastcrf.Model
        Such as an estimator's `model_`. If there is a current client, it goes to that client's scheduler at once.
    bag : dask.bag.Bag
        Sequences, without labels.

    Returns
    -------
    labels : dask.bag.Bag
        Label lists, in the order of the sequences. Nothing is tagged until the bag is computed.

    Examples
    --------
    >>> import dask.bag
    >>> import fastcrf.dask
    >>> model = fastcrf.CRF().fit([["Ana", "sings"]], [["NAME", "VERB"]]).model_
    >>> labels = fastcrf.dask.predict(model, dask.bag.from_sequence([["Ana", "sings"]]))
    >>> labels.compute(scheduler="synchronous")
    [['NAME', 'VERB']]
    """
    if not isinstance(model, Model) or not isinstance(bag, dask.bag.Bag):
        raise ValueError("predict takes a fastcrf.Model, such as crf.model_, and a Dask bag of sequences")
    sent: Any = model
    if client := current_client():
        # Unlike scattered data, a task waits for a worker, and runs again if that worker is lost.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = client.submit(from_bytes, pipeline_of(model).to_bytes(), "the model", pure=False)
    return bag.map_partitions(_tag, dask.delayed(sent))
