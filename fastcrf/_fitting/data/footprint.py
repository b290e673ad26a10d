"""The memory that a fit needs, so that a corpus which cannot fit is refused while it is still being read."""

import math
from collections.abc import Callable
from functools import cached_property

from ..._core.memory import memory_limit

UNCHECKED_BYTES = 1 << 26
FEWEST_JUDGED = 1000  # sequences, from which the rest are foretold
TOKEN_BYTES = 16  # its offset and its label
ATTRIBUTE_BYTES = 160  # its key, its places in the layout, and the optimiser's vectors for its first weight
WAYS_OUT = (
    "Use fewer templates or less data, learn from a stream with partial_fit, "
    "or train on several machines with fastcrf.dask"
)


def _gigabytes(n_bytes: float, rounded: Callable[[float], int]) -> str:
    return f"{rounded(n_bytes / 1e7) / 100:,.2f} GB"


class Footprint:
    """A footprint adds up the least that any algorithm needs for the tokens so far.

    Where the number of sequences is known, it goes by those so far. Attributes count only as they come.
    """

    def __init__(self, n_expected: int | None) -> None:
        self.n_expected = n_expected
        self.n_sequences = self.n_tokens = self.n_bytes = 0

    @cached_property
    def limit(self) -> float:
        return memory_limit()

    def add(self, n_sequences: int, n_tokens: int, n_bytes: int, n_attributes: int) -> None:
        """Count a batch, whose entries take so many bytes, and raise MemoryError if the fit has no room."""
        self.n_sequences += n_sequences
        self.n_tokens += n_tokens
        self.n_bytes += n_bytes + TOKEN_BYTES * n_tokens
        if self.n_bytes < UNCHECKED_BYTES:
            return
        factor = max((self.n_expected or 0) / self.n_sequences, 1)
        if factor > 1 and self.n_sequences < FEWEST_JUDGED:
            factor = 1
        needed = factor * self.n_bytes + ATTRIBUTE_BYTES * n_attributes
        if needed > self.limit:
            tokens = f"about {factor * self.n_tokens:,.0f}" if factor > 1 else f"the first {self.n_tokens:,}"
            problem = f"a fit of {tokens} tokens needs at least {_gigabytes(needed, math.ceil)} of memory"
            raise MemoryError(f"{problem}, and this process can have {_gigabytes(self.limit, math.floor)}. {WAYS_OUT}")
