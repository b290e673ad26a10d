"""The records of an export, and the tally of those that cannot be read."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._core.errors import InputError, Place, Remedy, advised, located, place_of, remedies_of

ERRORS = ("raise", "skip")
MAX_SHOWN = 3
SKIP = Remedy("To leave out what cannot be read", {"errors": "skip"})


class Record(NamedTuple):
    value: Any  # as JSON has it
    place: Place

    def error(self, problem: str, *remedies: Remedy) -> InputError:
        return self.place.error(problem, *remedies)


class Export(NamedTuple):
    """An export is a file's records, and the keys of their text and spans where those are known."""

    name: str
    records: Iterator[Record]
    text_key: str | None = None
    label_key: str | None = None


class BadRecords:
    """A tally counts the records that cannot be read, and keeps the first few errors.

    With `stops`, the first bad record ends the reading, unless such records are skipped.
    """

    def __init__(self, errors: str, stops: bool = False) -> None:
        if not isinstance(errors, str) or errors not in ERRORS:
            raise ValueError(f'errors must be "raise" or "skip", not {errors!r}')
        self.skips = errors == "skip"
        self.stops = stops
        self.count = 0
        self.first: list[InputError] = []

    def add(self, error: InputError) -> None:
        self.count += 1
        self.first = sorted([*self.first, error], key=lambda each: (each.path or "", each.line or 0, each.record or 0))
        del self.first[MAX_SHOWN:]
        if self.stops and not self.skips:
            self.settle()

    def _summary(self) -> InputError:
        first, *others = self.first
        if not others:
            return first
        listed = "; ".join(f"{place_of(error)}: {error.problem}" for error in others)
        more = "; and more" if self.count > MAX_SHOWN else ""
        summary = InputError(f"{first.problem}. In all, {self.count:,} records cannot be read. Next are {listed}{more}")
        return located(advised(summary, remedies_of(first)), Place(first.path or "", first.line, first.record))

    def settle(self, has_others: bool = True) -> None:
        """Raise one error for all bad records, or warn how many were skipped. To skip, some others must be left."""
        if not self.count:
            return
        summary = self._summary()
        if not has_others:
            raise summary from None
        if not self.skips:
            raise advised(summary, [*remedies_of(summary), SKIP]) from None
        first = self.first[0]
        warnings.warn(
            f"skipped {self.count:,} bad record(s). The first is {place_of(first)}: {first.problem}", stacklevel=4
        )
