"""How the client hands work to a cluster. Every task can be recomputed, so Dask makes up for a lost worker."""

import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, TypeVar

from distributed import Client, Future

FAN_IN = 16
ATTEMPTS = 5
LOSSES = (CancelledError, OSError)  # what the loss of a worker raises

Result = TypeVar("Result")


def reduce_in_order(client: Client, combine: Callable[..., Any], futures: list[Future], *arguments: Any) -> Future:
    """Combine up a tree that depends on the number of partitions alone, so that no sum depends on who computes it."""
    while True:
        groups = [futures[first : first + FAN_IN] for first in range(0, len(futures), FAN_IN)]
        futures = [client.submit(combine, group, *arguments, pure=False) for group in groups]
        if len(futures) == 1:
            return futures[0]


def _given(value: Any) -> Any:
    return value


def lasting(client: Client, value: Any) -> Future:
    """Send a value inside a task, which the scheduler keeps, so that no worker's death can lose it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(partial(_given, value), key=f"given-{uuid.uuid4().hex}")


def with_retries(work: Callable[[], Result]) -> Result:
    """Do some work again if it fails for the loss of a worker. Weights that were scattered cannot be recomputed."""
    for attempt in range(1, ATTEMPTS):
        try:
            return work()
        except LOSSES:
            time.sleep(attempt)
    return work()
