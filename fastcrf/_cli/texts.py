"""What `fastcrf tag` writes for whole texts: JSON Lines of entities, or a page."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from .._data import highlighting
from .._data.text_file import Block
from .._labels.entities import Entity
from .._model.extraction import Extractor

Texts = tuple[int, list[str]]  # and the number of the first, from 0


def texts_of_lines(blocks: Iterator[Block]) -> Iterator[Texts]:
    return ((block.first_line - 1, block.text.decode().split("\n")[:-1]) for block in blocks)


def _json_line(text: str, entities: list[Entity]) -> str:
    return json.dumps({"text": text, "entities": [entity._asdict() for entity in entities]}, ensure_ascii=False)


class EntityWriter(NamedTuple):
    extractor: Extractor
    as_html: bool

    @property
    def ends(self) -> tuple[bytes, bytes]:
        """What comes before all texts, and after."""
        return (highlighting.PAGE_START.encode(), highlighting.PAGE_END.encode()) if self.as_html else (b"", b"")

    def write(self, piece: Texts) -> bytes:
        pairs = zip(piece[1], self.extractor.list_entities(*piece), strict=True)
        if self.as_html:
            hues = highlighting.choose_hues(self.extractor.spelling.kinds)
            lines = [highlighting.highlight(text, entities, hues).html for text, entities in pairs]
        else:
            lines = [_json_line(*pair) for pair in pairs]
        return "\n".join([*lines, ""]).encode("utf-8", "backslashreplace")  # which is JSON's escape for a surrogate
