"""An error in users' input is data. A caller that knows the file can add its line, and a command can name its flags."""

import copy
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .pickling import STORED, pickled_in
from .strings import decode_text

X_SHAPE = "X is a list of sequences and a sequence is a list of tokens, as in [[token, token], [token]]"
Y_SHAPE = "a list with one list of labels for each sequence, as in [['N', 'V'], ['N']]"


class Place(NamedTuple):
    """A place is a file, and perhaps a line or a record of it."""

    path: str
    line: int | None = None
    record: int | None = None
    detail: str = ""  # such as "column 7"

    def __str__(self) -> str:
        numbers = [f"{name} {number}" for name, number in (("line", self.line), ("record", self.record)) if number]
        return ", ".join(filter(None, [self.path, *numbers, self.detail]))

    def error(self, problem: str, *remedies: "Remedy") -> "InputError":
        """Make the error for a problem that lies here."""
        return located(advised(InputError(problem), remedies), self)

    def denial(self, predicate: str, *remedies: "Remedy") -> "InputError":
        """Make an error whose subject is the file, as in "data.txt is not text"."""
        return _copy_with(self.error(predicate, *remedies), _joint=" ")


@pickled_in(STORED)
class Remedy(NamedTuple):
    """A remedy is a set of options that would get past an error, and the case in which it is the right one."""

    case: str  # begins a sentence, as in "If it is a header"
    options: dict[str, Any]  # by their names in Python. A value of ... is the user's to choose
    in_python: str = ""  # what to do there instead, if Python has no such options


def as_keywords(remedy: Remedy) -> str:
    """Say how to follow a remedy in Python."""

    def spell(value: Any) -> str:
        if isinstance(value, str):
            return json.dumps(value, ensure_ascii=False)
        return "..." if value is ... else repr(value)

    return remedy.in_python or "pass " + ", ".join(f"{name}={spell(value)}" for name, value in remedy.options.items())


@pickled_in("fastcrf")
class InputError(ValueError):
    """The input has a fault, and this error says where. fastcrf raises it, and a program only catches it.

    Attributes
    ----------
    problem : str
        What is wrong, without the place.
    path : str or None
        The file.
    line, record : int or None
        The line of that file, or the record of its JSON array. Both count from 1.
    sequence, token : int or None
        The sequence or text among those that were passed, and its token. Both count from 0.
    key : str or None
        The name of that token's attribute.

    Examples
    --------
    >>> import pathlib, fastcrf
    >>> _ = pathlib.Path("train.txt").write_text("Ana NAME\\nsings VERB\\nwell\\n")
    >>> try:
    ...     fastcrf.read_conll("train.txt")
    ... except fastcrf.InputError as error:
    ...     print(error.path, error.line)
    train.txt 3
    """

    def __init__(
        self, _problem: str, _sequence: int | None = None, _token: int | None = None, _key: bytes | None = None
    ) -> None:
        self.problem = _problem
        self.sequence = _sequence
        self.token = _token
        self.key = None if _key is None else decode_text(_key)
        self.path: str | None = None
        self.line: int | None = None
        self.record: int | None = None
        self._where = ""  # in the place of the sequence and token
        self._joint = ": "  # between the place and the problem
        self._remedies: tuple[Remedy, ...] = ()
        super().__init__(describe(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem,), vars(self) | {"args": self.args}


def place_of(error: InputError) -> str:
    """Name the place of an error, as its message does."""
    numbers = (("sequence", error.sequence), ("token", error.token))
    return error._where or ", ".join(f"{name} {number}" for name, number in numbers if number is not None)


def is_located(error: InputError) -> bool:
    """Tell whether an error has a place beside its sequence and token."""
    return bool(error._where)


def remedies_of(error: InputError) -> tuple[Remedy, ...]:
    """List the remedies that an error offers."""
    return error._remedies


def describe(error: InputError, word: Callable[[Remedy], str] = as_keywords) -> str:
    """Write an error's message. `word` says how to follow a remedy."""
    where = place_of(error) + ("" if error.key is None else f", key {error.key!r}")
    problem = f"{where}{error._joint}{error.problem}" if where else error.problem
    return ". ".join([problem, *(f"{remedy.case}, {word(remedy)}" for remedy in error._remedies)])


def _copy_with(error: InputError, **attributes: Any) -> InputError:
    changed = copy.copy(error)
    vars(changed).update(attributes)
    changed.args = (describe(changed),)
    return changed


def located(error: InputError, where: Place | str | None) -> InputError:
    """Copy an error, with a place that means more to the user than its sequence and token."""
    if isinstance(where, Place):
        return _copy_with(error, _where=str(where), path=where.path, line=where.line, record=where.record)
    return _copy_with(error, _where=where) if where else error


def advised(error: InputError, remedies: Iterable[Remedy]) -> InputError:
    """Copy an error, with these remedies in the place of its own."""
    return _copy_with(error, _remedies=tuple(remedies))


def sequence_error(sequence: int, predicate: str, token: int | None = None) -> InputError:
    """Make an error whose place is the subject of its sentence, as in "sequence 3 is a dict"."""
    return _copy_with(InputError(predicate, sequence, token), _joint=" ")


def unequal_counts(longer: str, shorter: str, sequence: int) -> InputError:
    return sequence_error(sequence, f"is in {longer} but not in {shorter}, which has only {sequence} sequences")


def check_same_length(n_tokens: int, n_labels: int, name: str, sequence: int) -> None:
    if n_tokens != n_labels:
        raise sequence_error(sequence, f"has {n_tokens} tokens in X but {n_labels} labels in {name}")
