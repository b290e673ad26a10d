"""The records of a JSON file: one on each line, all in one array, or in an array inside one object.

An array is read a record at a time, so that a large export is never held whole.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..._core.errors import InputError, Place
from ..text_file import MAX_DOCUMENT, TextFile, with_line_feeds
from .annotation_formats import SPAN_KEYS, TEXT_KEYS
from .records import BadRecords, Record

_DECODER = json.JSONDecoder()
_FILLED = re.compile(r"[^\s\ufeff]")
MAX_WRAPPERS = 3  # objects around an array of records


class _JsonBuffer:
    """A buffer holds the part of a JSON file that has arrived, and parses it a value at a time."""

    def __init__(self, file: TextFile) -> None:
        self.file = file
        self.parts = map(with_line_feeds, file.parts())
        self.text = ""
        self.at = 0
        self.line = 1  # of `at`
        self.column = 0  # of the text's first character

    def move_to(self, at: int) -> None:
        self.line += self.text.count("\n", self.at, at)
        self.at = at

    def place(self, at: int) -> Place:
        start = self.text.rfind("\n", 0, at) + 1
        column = at - start + 1 + (0 if start else self.column)
        return Place(self.file.name, self.line + self.text.count("\n", self.at, at), None, f"column {column}")

    def read_more(self) -> bool:
        """Double what is held, so that a long value is not parsed over and over. It is False at the file's end."""
        held = [self.text[self.at :]]
        size = len(held[0])
        if size > MAX_DOCUMENT:
            raise Place(self.file.name, self.line).error(f"a value is longer than {MAX_DOCUMENT:,} characters")
        for part in self.parts:
            held.append(part)
            size += len(part)
            if size > 2 * len(held[0]) or (self.file.is_live and part.endswith("\n")):
                break
        start = self.text.rfind("\n", 0, self.at) + 1
        self.column = self.at - start + (0 if start else self.column)
        self.text = "".join(held)
        self.at = 0
        return size > len(held[0])

    def peek(self, offset: int = 0) -> str:
        """Give the first character that is not white space, from `offset` past the position. It is empty at the end."""
        while not (found := _FILLED.search(self.text, self.at + offset)):
            if not self.read_more():
                return ""
        if not offset:
            self.move_to(found.start())
        return found[0]

    def rest_of_line(self) -> str:
        while (end := self.text.find("\n", self.at)) < 0 and self.read_more():
            pass
        return self.text[self.at : len(self.text) if end < 0 else end]

    def _fault(self, error: Exception, offset: int = 0) -> InputError:
        if isinstance(error, json.JSONDecodeError):
            return self.place(offset + error.pos).error(f"not JSON or JSON Lines ({error.msg})")
        return Place(self.file.name, self.line).error("its JSON nests too deeply, or has an endless number")

    def value(self) -> Any:
        """Parse the next value, however many lines it takes."""
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.at)
            except (RecursionError, ValueError) as error:
                fault = self._fault(error)
                may_go_on = isinstance(error, json.JSONDecodeError) and self.text.find("\n", error.pos) < 0
                if not (may_go_on and self.read_more()):
                    raise fault from None
            else:
                self.move_to(end)
                return value

    def value_in_line(self, line: str) -> Any:
        """Parse the next value of `line`, which is the rest of this one. After an error, the next line comes."""
        try:
            value, end = _DECODER.raw_decode(line)
        except (RecursionError, ValueError) as error:
            fault = self._fault(error, self.at)
            self.at += len(line)
            raise fault from None
        self.at += end
        return value

    def items(self) -> Iterator[Any]:
        """Yield the items of the array that begins here."""
        self.at += 1
        while self.peek() != "]":
            yield self.value()
            if self.peek() not in (",", "]"):
                raise self.place(self.at).error("not JSON: the array is cut short, or lacks a comma")
            if self.peek() == ",":
                self.at += 1
        self.at += 1


def _is_record(value: Any, text_key: str | None) -> bool:
    match value:
        case [str(), dict() | list()]:
            return True
        case dict() if "start" not in value:
            keys = [text_key, *TEXT_KEYS, "tokens"]
            return any(
                isinstance(value.get(key), str) or (key != "data" and type(value.get(key)) is list) for key in keys
            ) or (isinstance(value.get("data"), dict) and "annotations" in value)
    return False


def _lists_of_records(value: Any, text_key: str | None, depth: int = MAX_WRAPPERS) -> Iterator[tuple[str, list[Any]]]:
    if not isinstance(value, dict) or _is_record(value, text_key) or not depth:
        return
    has_prose = any(isinstance(each, str) and " " in each for each in value.values())
    for key, inner in value.items():
        first = next(filter(None, inner), None) if isinstance(inner, list) else None
        if _is_record(first, text_key) and not (
            has_prose and isinstance(first, dict) and first.keys().isdisjoint(SPAN_KEYS)
        ):
            yield key, inner
        yield from _lists_of_records(inner, text_key, depth - 1)


def _numbered(values: Any, name: str) -> Iterator[Record]:
    """Number the records of an array. A null is what some tools write for a text that was passed over."""
    return (Record(value, Place(name, None, number)) for number, value in enumerate(values, 1) if value is not None)


def read_records(file: TextFile, bad: BadRecords, text_key: str | None = None) -> Iterator[Record]:
    """Yield a file's records as they arrive. An array is itself a record if it begins with a string, as spaCy's do."""
    text = _JsonBuffer(file)
    spreads = None  # whether records take several lines, as the first one shows
    while character := text.peek():
        if character == ",":
            text.at += 1
            continue
        if character == "[" and text.peek(1) != '"':
            yield from _numbered(text.items(), file.name)
            continue
        place = Place(file.name, text.line)
        is_first = spreads is None
        line = "" if spreads else text.rest_of_line()
        if is_first:
            spreads = line.rstrip().endswith(("[", "{", ",", ":")) and not line.rstrip().endswith("},")
        if spreads:
            value = text.value()
        else:
            try:
                value = text.value_in_line(line)
            except InputError as error:
                bad.add(error)
                continue
        wrapped = list(_lists_of_records(value, text_key)) if is_first else []
        if len(wrapped) > 1:
            raise place.error(f"it has several lists of records, {[key for key, _ in wrapped]}. Save each in a file")
        if wrapped:
            yield from _numbered(wrapped[0][1], file.name)
        else:
            yield Record(value, place)
