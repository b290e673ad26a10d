"""A teacher's answers, in memory and in a file of JSON Lines that only ever grows."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from .._core.errors import InputError, Place
from .._core.files import FilePath
from .._data.annotations.writing import json_line
from .._labels.entities import Entity
from .answers import Excerpt, read_answer
from .teachers import Teacher


class TimedAnswer(NamedTuple):
    entities: list[Entity]
    seconds: float  # its part of the time that its batch took


class AnswerCache:
    """A cache has the answer for each text that the teacher has read. With no file, it lasts for one run."""

    def __init__(self, file: BinaryIO | None = None, teacher: str = "") -> None:
        self.file = file
        self.teacher = teacher
        self.answers: dict[str, TimedAnswer] = {}

    def _read_line(self, line: bytes, place: Place) -> None:
        try:
            record = json.loads(line.decode("utf-8-sig"))
            teacher, text, seconds = record["teacher"], record["text"], float(record.get("seconds", 0))
            entities = read_answer(Excerpt(text[:], 0, 0), record["spans"])
            self.answers[text] = TimedAnswer(entities, seconds)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            cause = error.problem if isinstance(error, InputError) else "it is not an answer in a cache of fastcrf"
            raise place.error(f"{cause}. Delete the line, or name another file") from None
        if teacher != self.teacher:
            problem = f"it has the answers of {teacher!r}, and this teacher is {self.teacher!r}"
            raise place.error(f"{problem}. Give each teacher a cache of its own")

    def read(self, path: str) -> None:
        """Read the file. A last line that a crash has cut short is dropped, and nothing else is ever changed."""
        assert self.file is not None
        self.file.seek(0)
        size = 0
        for number, line in enumerate(self.file, 1):
            is_whole = line.endswith(b"\n")
            try:
                if line.strip():
                    self._read_line(line, Place(path, number))
            except InputError:
                own_start = json_line({"teacher": self.teacher})[:-2]
                if is_whole or b"\r" in line or not (line.startswith(own_start) or own_start.startswith(line)):
                    raise
                self.file.truncate(size)
                return
            size += len(line)
            if not is_whole:
                self.file.write(b"\n")

    def add(self, answers: dict[str, TimedAnswer]) -> None:
        """Keep some answers. They are on the disk when this returns."""
        self.answers |= answers
        if self.file is None:
            return
        lines = []
        for text, (entities, seconds) in answers.items():
            spans = [entity._asdict() if entity.label else entity[:3] for entity in entities]
            lines.append(json_line({"teacher": self.teacher, "text": text, "spans": spans, "seconds": seconds}))
        self.file.write(b"".join(lines))
        self.file.flush()
        os.fsync(self.file.fileno())


@contextmanager
def open_cache(path: FilePath | None, teacher: Teacher) -> Iterator[AnswerCache]:
    """Open a teacher's cache. A new file holds users' texts, so only its owner may read it."""
    if path is None:
        yield AnswerCache()
        return
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        cache = AnswerCache(file, teacher.identify())
        cache.read(os.fspath(path))
        yield cache
