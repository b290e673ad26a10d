"""Users' labels: single ones, unknown ones, and sets of choices."""

import numbers
import reprlib
from array import array
from collections.abc import Iterable, Mapping, Set
from itertools import pairwise
from typing import Any

import numpy as np

from .._core.arrays import Array, bounds_of
from .._core.checks import as_list, is_iterable, is_masked, iterate
from .._core.errors import Y_SHAPE, InputError, check_same_length, sequence_error
from .._core.limits import MAX_LABELS

Label = str | int


def as_label(given: Any) -> Label:
    if isinstance(given, np.generic):
        given = given.item()
    if isinstance(given, str):
        return str.__str__(given)
    if isinstance(given, numbers.Integral):
        return given if isinstance(given, bool) else int(given)
    raise ValueError(f"a label is a str or an int, not {reprlib.repr(given)}")


def check_labels(labels: Iterable[Any]) -> tuple[Label, ...]:
    """Check a model's labels, and return them in the order given."""
    listed = tuple(map(as_label, iterate(labels, "labels")))
    if not 0 < len(listed) <= MAX_LABELS or len(set(listed)) < len(listed):
        raise ValueError(f"a model has from 1 to {MAX_LABELS} labels, all different")
    if len({isinstance(label, str) for label in listed}) > 1:
        raise ValueError("labels must be all str or all int")
    return listed


def as_row(row: Any, name: str, sequence: int) -> list[Any]:
    """Check that this is one sequence's labels, and return them as a list."""
    if type(row) is list:
        return row
    if isinstance(row, str | bytes | Mapping | Set) or not is_iterable(row):
        raise sequence_error(sequence, f"of {name} is {reprlib.repr(row)}, but {name} is {Y_SHAPE}")
    if is_masked(row):
        raise sequence_error(sequence, f"of {name} has masked entries. Write None for a label that is unknown")
    return as_list(row, sequence)


class LabelCoder:
    """A coder numbers labels as they arrive. A label gets a code from 0 up, and the k-th set of choices gets ~k."""

    def __init__(self, known: Iterable[Label] = ()) -> None:
        self.labels = list(known)
        self.sets: list[frozenset[Label] | None] = []  # None is every label
        self.codes: dict[Any, int] = {label: code for code, label in enumerate(self.labels)}
        self.stream = array("i")  # the code of every token so far

    def add(self, row: list[Any], sequence: int) -> None:
        try:
            codes = list(map(self.codes.__getitem__, row))
        except (KeyError, TypeError):
            codes = []
            for position, given in enumerate(row):
                try:
                    codes.append(self.code_of(given))
                except ValueError as error:
                    raise InputError(str(error), sequence, position) from None
        self.stream.fromlist(codes)

    def code_of(self, given: Any) -> int:
        if given is not None and not isinstance(given, Set):
            return self.label_code(given)
        choices = None if given is None else frozenset(self.labels[self.label_code(each)] for each in given)
        if choices is not None and len(choices) < 2:
            if not choices:
                raise ValueError("an empty set allows no label; use None for an unknown one")
            return self.label_code(*choices)
        if choices not in self.codes:
            self.codes[choices] = ~len(self.sets)
            self.sets.append(choices)
        return self.codes[choices]

    def label_code(self, given: Any) -> int:
        label = as_label(given)
        if label not in self.codes:
            if self.labels and isinstance(label, str) != isinstance(self.labels[0], str):
                raise ValueError(f"labels must be all str or all int, but {label!r} follows {self.labels[0]!r}")
            if len(self.labels) == MAX_LABELS:
                raise ValueError(f"more than {MAX_LABELS} different labels. Are these the right column's values?")
            self.codes[label] = len(self.labels)
            self.labels.append(label)
        return self.codes[label]

    def sorted_labels(self) -> tuple[Label, ...]:
        if not self.labels:
            raise ValueError("there is nothing to train on: every label is None")
        return tuple(sorted(self.labels))

    def finish(self, labels: tuple[Label, ...]) -> tuple[Array, Array, Array]:
        """Give the gold codes, each set's start, and the sets' members, in the numbering of `labels`.

        `labels` must include all of the coder's own.
        """
        rank = {label: number for number, label in enumerate(labels)}
        recode = np.array([*(rank[label] for label in self.labels), *range(-len(self.sets), 0)], np.int32)
        members = [sorted(rank[label] for label in choices or labels) for choices in self.sets]
        choices = np.array([number for each in members for number in each], np.int32)
        gold = recode[np.frombuffer(self.stream, np.int32)]
        return gold, bounds_of([len(each) for each in members]), choices


def log_mask_of(rows: list[Any], bounds: Array, numbers_of: dict[Any, int], name: str, first: int) -> Array:
    """Make an N x L mask, which is 0 where `rows` lets a token have a label, and -inf elsewhere.

    Where the argument's `name` is "allowed", its rows may have only known labels.
    """
    log_mask = np.full((bounds[-1], len(numbers_of)), -np.inf, np.float32)
    tokens = []
    labels = []
    for sequence, (given, (start, end)) in enumerate(zip(rows, pairwise(bounds.tolist()), strict=True), first):
        row = [None] * (end - start) if given is None else as_row(given, name, sequence)
        check_same_length(end - start, len(row), name, sequence)
        for position, choices in enumerate(row):
            if choices is None:
                log_mask[start + position] = 0
                continue
            for label in choices if isinstance(choices, Set) else (choices,):
                if not isinstance(label, str | numbers.Integral | np.bool_):
                    problem = f"{reprlib.repr(label)} in {name} is not a label, a set of labels or None"
                    raise InputError(problem, sequence, position)
                if label in numbers_of:
                    tokens.append(start + position)
                    labels.append(numbers_of[label])
                elif name == "allowed":
                    raise InputError(f"the model has no label {label!r}", sequence, position)
    log_mask[tokens, labels] = 0
    return log_mask
