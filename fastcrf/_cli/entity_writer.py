"""What `fastcrf tag` writes for whole texts: JSON Lines of entities, or a page."""

import json
from typing import Any, NamedTuple

from .._core.errors import InputError, Place, located
from .._data import highlighting
from .._data.annotations.annotation_formats import TAGGED
from .._labels.entities import Entity
from .._model import Pipeline
from .._model.extraction import Extractor

# A cell of a table may hold a set, as Python prints one.
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=list)


class Text(NamedTuple):
    text: str | None
    fields: dict[str, Any]  # of its record, which the output keeps
    place: Place


def json_line(record: dict[str, Any]) -> bytes:
    """Write one line of JSON. A lone surrogate becomes JSON's own escape for it."""
    return (_ENCODER.encode(record) + "\n").encode("utf-8", "backslashreplace")


class EntityWriter(NamedTuple):
    extractor: Extractor
    as_html: bool

    def _entities(self, batch: list[Text]) -> list[list[Entity]]:
        try:
            return self.extractor.list_entities(0, [each.text or "" for each in batch])
        except InputError as error:
            raise located(error, batch[error.sequence or 0].place) from None

    def write(self, batch: list[Text]) -> bytes:
        pairs = zip(batch, self._entities(batch), strict=True)
        if self.as_html:
            hues = highlighting.choose_hues(self.extractor.kinds)
            parts = [highlighting.highlight(each.text or "", entities, hues).html + "\n" for each, entities in pairs]
            return "".join(parts).encode("utf-8", "backslashreplace")
        lines = []
        for each, entities in pairs:
            each.fields[TAGGED] = None if each.text is None else [entity._asdict() for entity in entities]
            lines.append(json_line(each.fields))
        return b"".join(lines)


class EntityOptions(NamedTuple):
    """Entity options are those of `tag` that apply to whole texts."""

    tokenizer: str | None
    min_probability: float
    labels: tuple[str, ...]  # each is one, or a list with commas
    threshold: float | None
    as_html: bool

    def writer(self, pipeline: Pipeline) -> EntityWriter:
        kinds = {str(kind): kind for kind in pipeline.layers.kinds}
        names = [name for each in self.labels for name in ([each] if each in kinds else each.split(","))]
        labels = [kinds.get(name.strip(), name) for name in names] or None
        extractor = pipeline.extractor(self.tokenizer, self.min_probability, labels, self.threshold)
        return EntityWriter(extractor, self.as_html)
