"""The spaCy component. spaCy finds it by its entry point: `nlp.add_pipe("fastcrf", config={"path": ...})`."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

from ._core.extras import needs_extra
from ._labels.entities import Entity
from ._labels.schemes import form_spans, read_tags
from ._loading import from_bytes
from ._model import Model, pipeline_of
from ._model.extraction import check_probability

with needs_extra("spacy", "spacy"):
    from spacy.language import Language
    from spacy.scorer import Scorer, get_ner_prf
    from spacy.tokens import Doc, Span, Token
    from spacy.util import load_config, minibatch

__all__: list[str] = []

_MODEL_FILE = "model.crf"


def _words(doc: Doc) -> list[Token]:
    """Leave out spaCy's tokens for line breaks and runs of spaces, which no model was trained on."""
    return [token for token in doc if not token.is_space]


def _on_tokens(doc: Doc, entity: Entity) -> Span | None:
    span = doc.char_span(entity.start, entity.end, str(entity.label), alignment_mode="expand")
    if span is None or (span.start_char, span.end_char) != entity[:2]:
        problem = "an entity cuts one of spaCy's tokens, so it is widened, or left out if it then overlaps another"
        warnings.warn(f"{problem}. Model.extract gives the exact offsets", stacklevel=1)
    return span


def _add_entities(doc: Doc, spans: Iterable[Span | None]) -> None:
    """Add entities. Those that earlier components found stay, as they do with spaCy's own recogniser."""
    kept = list(doc.ents)
    taken = {token.i for span in kept for token in span}
    for span in filter(None, spans):
        if taken.isdisjoint(range(span.start, span.end)):
            kept.append(span)
            taken.update(range(span.start, span.end))
    doc.set_ents(kept)


class _Component:
    """The component sets `doc.ents`, or `token.tag_` if the labels form no spans."""

    def __init__(self, name: str, path: str | None, min_probability: float, n_jobs: int) -> None:
        self.min_probability = check_probability("min_probability", min_probability)
        self.n_jobs = n_jobs
        self._name = name
        self._path = path
        self._model: Model | None = None
        self._fault = 'name a model, with config={"path": ...}'
        # spacy.load makes the component before it reads the saved model, when the first file may be long gone.
        try:
            if path is not None:
                self._open(Path(path).read_bytes(), path)
        except (OSError, ValueError) as error:
            self._fault = str(error)

    def _open(self, data: bytes, where: object) -> Self:
        model = from_bytes(data, where)
        if not isinstance(model, Model):
            raise ValueError(f"{where} is a model of graphs, not of sequences")
        pipeline_of(model).scorer.features.require_columns(1, "spaCy gives words alone")
        self._model = model
        self._has_spans = form_spans(read_tags(model.labels))
        return self

    def _loaded(self) -> Model:
        if self._model is None:
            raise ValueError(f"the fastcrf component has no model: {self._fault}")
        return self._model

    @property
    def labels(self) -> tuple[str, ...]:
        if self._model is None:
            return ()
        return tuple(map(str, pipeline_of(self._model).chain.spelling.kinds if self._has_spans else self._model.labels))

    def _annotate(self, docs: list[Doc]) -> None:
        """Tag some documents. A model that has a tokenizer gets the text, since it has seen no tokens like spaCy's."""
        model = self._loaded()
        if self._has_spans and pipeline_of(model).tokenizer:
            texts = [doc.text for doc in docs]
            found = model.predict_entities(texts, min_probability=self.min_probability, n_jobs=self.n_jobs)
            for doc, entities in zip(docs, found, strict=True):
                _add_entities(doc, [_on_tokens(doc, entity) for entity in entities])
            return
        words = list(map(_words, docs))
        X = [[token.text for token in tokens] for tokens in words]
        if not self._has_spans:
            for tokens, labels in zip(words, model.predict(X, n_jobs=self.n_jobs), strict=True):
                for token, label in zip(tokens, labels, strict=True):
                    token.tag_ = str(label)
            return
        for doc, tokens, spans in zip(docs, words, model.predict_spans(X, n_jobs=self.n_jobs), strict=True):
            likely = (span for span in spans if span.probability >= self.min_probability)
            _add_entities(
                doc, [Span(doc, tokens[start].i, tokens[end - 1].i + 1, label) for start, end, label, _ in likely]
            )

    def __call__(self, doc: Doc) -> Doc:
        self._annotate([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for docs in minibatch(stream, batch_size):
            self._annotate(docs)
            yield from docs

    def score(self, examples: Iterable[Any], **_: Any) -> dict[str, Any]:
        """Score some examples, for `nlp.evaluate`."""
        return get_ner_prf(examples) if self.labels and self._has_spans else Scorer.score_token_attr(examples, "tag")

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return pipeline_of(self._loaded()).to_bytes()

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._open(data, "the pipeline's model")

    def to_disk(self, path: Any, *, exclude: Iterable[str] = ()) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)
        self._loaded().save(Path(path, _MODEL_FILE))

    def from_disk(self, path: Any, *, exclude: Iterable[str] = ()) -> Self:
        """Open the pipeline's own model, unless `spacy.load` was given another path than the one that was saved."""
        file = Path(path, _MODEL_FILE)
        config = Path(path).parent / "config.cfg"
        if self._path is not None and config.is_file():
            saved = load_config(config, interpolate=True).get("components", {}).get(self._name, {})
            file = file if saved.get("path", self._path) == self._path else Path(self._path)
        return self._open(file.read_bytes(), file)


@Language.factory(
    "fastcrf", default_config={"path": None, "min_probability": 0.0, "n_jobs": 1}, assigns=["doc.ents", "token.tag"]
)
def _make_component(nlp: Language, name: str, path: str | None, min_probability: float, n_jobs: int) -> _Component:
    return _Component(name, path, min_probability, n_jobs)
