"""The client's side of a fit. Every task can be recomputed from the bag, so Dask makes up for a lost worker."""

import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from itertools import cycle
from typing import Any, NoReturn

import dask.bag
import numpy as np
from distributed import Client, Future

from .. import _parameters
from .._kernels.arrays import Array
from .._kernels.inputs import read_place
from .._labels import LabelCoder
from .._parameters import Parameters
from ..training._dataset import Recipe, require_labels
from ..training._problem import FINE
from ..training._reading import no_tokens
from . import _census
from ._census import Blank, Head, Whole
from ._files import pieces_of
from ._shards import Shard, add_up
from ._workers import worker_threads

FAN_IN = 16
ATTEMPTS = 5


def _reduce(client: Client, combine: Callable[..., Any], futures: list[Future], argument: int) -> Future:
    """Up a tree that depends on the number of partitions alone, so that no sum depends on who computes it."""
    while True:
        groups = [futures[first : first + FAN_IN] for first in range(0, len(futures), FAN_IN)]
        futures = [client.submit(combine, group, argument, pure=False) for group in groups]
        if len(futures) == 1:
            return futures[0]


class Places:
    """Where the partitions come from."""

    def __init__(self, client: Client, bag: dask.bag.Bag) -> None:
        self.client, self.pieces = client, pieces_of(bag)

    def name(self, number: int) -> str:
        return f"partition {number}" + (f" ({self.pieces[number].path})" if self.pieces else "")

    def check(self, number: int, future: Future) -> None:
        """Waits for a task on one partition. Its error gets the file and line, or else the partition's number."""
        if (error := future.exception()) is None:
            return
        if not isinstance(error, ValueError) or not (found := read_place(str(error))):
            raise error
        line = self.pieces and self.client.submit(self.pieces[number].find_token, *found[:2]).result()
        raise ValueError(f"{line}{found[2]}" if line else f"partition {number}, {error}") from None


class ClusterProblem:
    """A training.Problem for L-BFGS. The corpus stays on the workers, and the client holds only weights."""

    suits_dual, resolution = False, FINE
    costs = group_starts = group_counts = np.zeros(0, np.int64)

    def __init__(self, client: Client, bag: dask.bag.Bag, recipe: Recipe, earlier: Parameters | None) -> None:
        self.client, places, heads = client, Places(client, bag), {}
        blank = earlier and Blank.of(earlier.encoder)
        if earlier and blank:
            heads["the earlier model"] = Head(blank, list(earlier.labels), earlier.encoder.block_sizes())
        partitions = client.compute(
            bag.map_partitions(partial(_census.encode, recipe=recipe, blank=blank)).to_delayed()
        )
        filled = {}
        for number, future in enumerate(client.map(_census.head_of, partitions)):
            places.check(number, future)
            if head := future.result():
                heads[places.name(number)], filled[number] = head, partitions[number]
        if not filled:
            raise no_tokens()
        head = _census.join_heads(heads)
        labels = require_labels(LabelCoder(head.labels))

        censuses = client.map(
            partial(_census.take_census, labels=labels, recipe=recipe), list(filled.values()), pure=False
        )
        for at, number in enumerate(filled):
            places.check(number, censuses[at])
        census = _reduce(client, _census.merge, censuses, len(labels))
        del censuses
        # An earlier model travels inside the task, which the scheduler keeps, so that no worker's death can lose it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            plan = partial(Whole, head=head, recipe=recipe, earlier=earlier and _parameters.to_contents(earlier))
            self.whole = client.submit(plan, census, key=f"design-{uuid.uuid4().hex}")
        # Left alone, the scheduler would put every shard beside the model, which is the larger input.
        seats = cycle(worker_threads(client) or [None])
        self.shards = [
            client.submit(Shard, partition, self.whole, pure=False, workers=seat, allow_other_workers=bool(seat))
            for partition, seat in zip(filled.values(), seats, strict=False)
        ]
        del partitions, filled, census
        contents, self.unit = client.submit(Whole.for_client, self.whole, pure=False).result()
        self.start = _parameters.from_contents(contents)
        self.size = self.start.structure.size
        for shard in self.shards:
            if error := shard.exception():
                raise error

    def _sum_shares(self, weights: Array) -> tuple[float, Array]:
        sent = self.client.scatter(weights[: self.size].copy(), broadcast=True, hash=False)
        shares = self.client.map(Shard.evaluate, self.shards, [sent] * len(self.shards), pure=False)
        return _reduce(self.client, add_up, shares, self.size).result()[:2]

    def evaluate(self, weights: Array, gradient: Array | None = None) -> float:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                loss, total = self._sum_shares(weights)
                break
            except (CancelledError, OSError):  # the weights alone cannot be recomputed, so they are sent again
                if attempt == ATTEMPTS:
                    raise
                time.sleep(attempt)
        if gradient is not None:
            gradient[: self.size] = total
        return loss

    def descent(self, *_: Any) -> NoReturn:
        raise ValueError("a cluster computes only whole gradients")

    dual_ascent = descent
