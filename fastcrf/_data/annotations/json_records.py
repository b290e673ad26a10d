"""The records of a JSON file: one on each line, or all in one array."""

import io
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from ..text_file import MAX_DOCUMENT, read_lines

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


class Record(NamedTuple):
    value: Any
    where: str  # the file, and its line or its number in an array

    def error(self, problem: str) -> ValueError:
        return ValueError(f"{self.where}: {problem}")


def is_named_json(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith(JSON_SUFFIXES)


def _parse(text: str, name: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"{name}, line {line + error.lineno - 1}, column {error.colno}"
        raise ValueError(f"{where}: not JSON or JSON Lines ({error.msg})") from None
    except (RecursionError, ValueError):
        raise ValueError(f"{name}, line {line}: its JSON nests too deeply, or has an endless number") from None


def _lines(file: io.BufferedIOBase, name: str, encoding: str) -> Iterator[tuple[int, str]]:
    for block in read_lines(file, name, encoding, longest=MAX_DOCUMENT):
        yield from enumerate(block.text.decode().split("\n")[:-1], block.first_line)


def _values(lines: Iterator[tuple[int, str]], name: str) -> Iterator[tuple[int, Any]]:
    """A first line that is no whole value begins one that fills the file."""
    filled = ((number, line) for number, line in lines if line.strip())
    for number, line in filled:
        try:
            value = _parse(line, name, number)
        except ValueError:
            if line.rstrip()[-1] not in "[{,":
                raise
            value = _parse("\n".join(text for _, text in chain([(number, line)], lines)), name, number)
        yield number, value
        yield from ((number, _parse(line, name, number)) for number, line in filled)


def read_records(file: io.BufferedIOBase, name: str, encoding: str) -> Iterator[Record]:
    """An array is itself a record if it begins with a string, as spaCy's do."""
    for line, value in _values(_lines(file, name, encoding), name):
        if isinstance(value, list) and not (value and isinstance(value[0], str)):
            yield from (Record(each, f"{name}, record {number}") for number, each in enumerate(value, 1))
        else:
            yield Record(value, f"{name}, line {line}")
