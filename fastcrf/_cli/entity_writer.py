"""What `fastcrf tag` writes for whole texts: JSON Lines of entities, a page, or a file for an annotation tool."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .._core.errors import InputError, Place, located
from .._data import highlighting
from .._data.annotations.annotation_formats import TAGGED
from .._data.annotations.label_studio import data_of
from .._data.annotations.writing import IMPORT_FORMATS, Prediction, json_line, prediction_of
from .._labels.entities import Entity
from .._model import Pipeline
from .._model.extraction import Extractor

HTML = "html"


class Text(NamedTuple):
    text: str | None
    fields: dict[str, Any]  # of its record, which the output keeps
    place: Place


class Frame(NamedTuple):
    """A frame is what comes before the answers for all batches, between them, and after them."""

    start: bytes = b""
    separator: bytes = b""
    end: bytes = b""


class EntityWriter(NamedTuple):
    extractor: Extractor
    form: str | None  # HTML, or one of IMPORT_FORMATS. None is JSON Lines

    def _to_correct(self, batch: list[Text], texts: list[str], found: list[list[Entity]]) -> Iterator[Prediction]:
        confidences = self.extractor.confidences(0, texts).tolist()
        for each, text, entities, confidence in zip(batch, texts, found, confidences, strict=True):
            fields = {key: value for key, value in data_of(each.fields).items() if value is not each.text}
            yield prediction_of(text, entities, 0)._replace(fields=fields, confidence=confidence)

    def write(self, batch: list[Text]) -> bytes:
        texts = [each.text or "" for each in batch]
        try:
            found = self.extractor.list_entities(0, texts)
        except InputError as error:
            raise located(error, batch[error.sequence or 0].place) from None
        if self.form == HTML:
            hues = highlighting.choose_hues(self.extractor.kinds)
            parts = [highlighting.highlight(*pair, hues).html + "\n" for pair in zip(texts, found, strict=True)]
            return "".join(parts).encode("utf-8", "backslashreplace")
        if self.form:
            return IMPORT_FORMATS[self.form].lines(self._to_correct(batch, texts, found)) if batch else b""
        lines = []
        for each, entities in zip(batch, found, strict=True):
            each.fields[TAGGED] = None if each.text is None else [entity._asdict() for entity in entities]
            lines.append(json_line(each.fields))
        return b"".join(lines)


class EntityOptions(NamedTuple):
    """Entity options are those of `tag` that apply to whole texts."""

    tokenizer: str | None
    min_probability: float
    labels: tuple[str, ...]  # each is one, or a list with commas
    threshold: float | None
    form: str | None

    def frame(self) -> Frame:
        if self.form == HTML:
            return Frame(highlighting.PAGE_START.encode(), b"", highlighting.PAGE_END.encode())
        return Frame(*IMPORT_FORMATS[self.form][1:]) if self.form else Frame()

    def writer(self, pipeline: Pipeline) -> EntityWriter:
        kinds = {str(kind): kind for kind in pipeline.layers.kinds}
        names = [name for each in self.labels for name in ([each] if each in kinds else each.split(","))]
        labels = [kinds.get(name.strip(), name) for name in names] or None
        extractor = pipeline.extractor(self.tokenizer, self.min_probability, labels, self.threshold)
        return EntityWriter(extractor, self.form)
