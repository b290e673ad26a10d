"""Tagging a bag."""

from collections.abc import Iterable
from typing import Any

import dask.bag

from .._model import Model
from ._workers import current_client


def _tag(sequences: Iterable[Any], model: Model) -> list[list[Any]]:
    try:
        return model.predict(sequences, n_jobs=1)
    except ValueError as error:
        raise ValueError(f"in a partition of the bag, {error}") from None


def predict(model: Model, bag: dask.bag.Bag) -> dask.bag.Bag:
    """A bag of label lists, in the order of a bag of sequences. The model goes to the current client's workers."""
    if not isinstance(model, Model) or not isinstance(bag, dask.bag.Bag):
        raise ValueError("predict takes a fastcrf.Model, such as crf.model_, and a Dask bag of sequences")
    sent = client.scatter(model, broadcast=True, hash=False) if (client := current_client()) else model
    return bag.map_partitions(_tag, dask.delayed(sent))
