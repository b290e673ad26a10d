"""A user's bag, as the partitions of a fit."""

from typing import Any

import dask
import dask.bag
from distributed import Client, Future

from .._core.errors import InputError, located, place_of
from . import _census
from ._census import BlankFeatures
from ._files import file_ranges_of
from ._tasks import lasting


def check_bag(bag: Any, shape: str) -> None:
    if not isinstance(bag, dask.bag.Bag):
        raise ValueError(f"fit takes a Dask bag of {shape}, not a {type(bag).__name__}")


class BagPartitions:
    """These are the `Partitions` of a bag of labelled sequences."""

    def __init__(self, client: Client, bag: dask.bag.Bag) -> None:
        self.client = client
        self.bag = bag
        self.file_ranges = file_ranges_of(bag)

    def map(self, work: Any, *arguments: Any) -> list[Future]:
        """Begin some work on the items of each partition."""
        return self.client.compute([dask.delayed(work)(part, *arguments) for part in self.bag.to_delayed()])

    def encode(self, settings: Future, blank: BlankFeatures | None) -> list[Future]:
        return self.map(_census.encode, settings, lasting(self.client, blank))

    def name(self, number: int) -> str:
        return f"partition {number}" + (f" ({self.file_ranges[number].path})" if self.file_ranges else "")

    def wait(self, number: int, future: Future) -> None:
        """Give an error the file and line, or else the partition's number."""
        error = future.exception()
        if isinstance(error, InputError) and error.sequence is not None:
            line = None
            if self.file_ranges:
                find_token = self.file_ranges[number].find_token
                line = self.client.submit(find_token, error.sequence, error.token or 0).result()
            raise located(error, line or f"partition {number}, {place_of(error)}") from None
        if error is not None:
            raise error
