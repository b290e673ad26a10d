"""brat's standoff format: each text is a file NAME.txt, and its spans are lines of NAME.ann."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from ..._core.errors import InputError, Place
from ..file_kinds import files_in
from ..text_file import open_text
from .annotation_formats import is_quoted
from .records import BadRecords, Record

_SPAN = re.compile(r"T\S*\s+([^\t]+?)[ \t](\d{1,12}[ \t]\d{1,12}(?:;\d{1,12} \d{1,12})*)(?:[ \t](.*))?")
_OTHER_LINE = re.compile(r"([REAMN#]\d*|\*)\t")  # relations, events, attributes and notes


def _span_of(line: str, text: str, place: Place) -> dict[str, Any]:
    found = _SPAN.fullmatch(line)
    if not found:
        raise place.error(f"{line[:80]!r} is not a span, such as 'T1\\tPER 0 3\\tAna'")
    fragments = sorted(tuple(map(int, each.split())) for each in found[2].split(";"))
    for (_, end), (start, _) in pairwise(fragments):
        if text[end:start].strip():
            raise place.error(
                f"the span's fragments have {text[end:start][:80]!r} between them, but a span is one stretch"
            )
    span = {"start": fragments[0][0], "end": fragments[-1][1], "label": found[1]}
    is_touching = any(end == start for (_, end), (start, _) in pairwise(fragments))
    return span | {"text": found[3]} if found[3] and not is_touching else span


def _read_pair(path: str, encoding: str) -> Record:
    text_path = path[: -len(".ann")] + ".txt"
    if not os.path.isfile(text_path):
        raise Place(path).error(f"its text, {os.path.basename(text_path)}, is missing")
    with open_text(text_path, encoding) as file:
        text = file.read()
    spans: list[dict[str, Any]] = []
    with open_text(path, encoding) as file:
        for number, line in file.lines():
            last = spans[-1] if spans else {}
            if "text" in last and line.strip() and not re.match(r"\S+\t", line):  # its quote has a line break
                last["text"] += "\n" + line
            elif line.strip() and not _OTHER_LINE.match(line):
                spans.append(_span_of(line, text, Place(path, number)))
    # brat counts a byte-order mark as the text's first character.
    quotes = [(span["start"], span["end"], span.get("text", "")) for span in spans]
    if all(is_quoted("\ufeff" + text, quote) for quote in quotes) and not all(
        is_quoted(text, quote) for quote in quotes
    ):
        spans = [span | {"start": span["start"] - 1, "end": span["end"] - 1} for span in spans]
    return Record({"file": text_path, "text": text, "entities": spans}, Place(path))


def read_brat(path: str, encoding: str, bad: BadRecords) -> Iterator[Record]:
    """Yield a record for each .ann file in or below a folder, or for one such file."""
    paths = [each for each in files_in(path) if each.lower().endswith(".ann")] if os.path.isdir(path) else [path]
    if not paths:
        raise Place(path).error("it is a folder with no .ann file, so it is not one of brat. Name a file in it")
    for each in paths:
        try:
            yield _read_pair(each, encoding)
        except InputError as error:
            bad.add(error)
