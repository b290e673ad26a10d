"""The spaCy component. spaCy finds it by its entry point: `nlp.add_pipe("fastcrf", config={"path": ...})`."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, Self

from ._core.extras import needs_extra
from ._core.threads import map_in_order
from ._data.texts import in_batches
from ._labels.entities import Entity
from ._labels.schemes import form_spans, read_tags
from ._loading import from_bytes
from ._model import Model, pipeline_of
from ._model.extraction import Extractor, check_probability
from ._model.layers import Layers

with needs_extra("spacy", "spacy"):
    from spacy.language import Language
    from spacy.scorer import Scorer, get_ner_prf
    from spacy.tokens import Doc, Span, SpanGroup, Token
    from spacy.util import load_config, minibatch

__all__: list[str] = []

_MODEL_FILE = "model.crf"
_SPANS_KEY = "fastcrf"


def _words(doc: Doc) -> list[Token]:
    """Leave out spaCy's tokens for line breaks and runs of spaces, which no model was trained on."""
    return [token for token in doc if not token.is_space]


def _copy_annotations(first: Token, piece: Token, is_parsed: bool) -> None:
    """Give a later piece of a token what the first has kept. spaCy leaves it those of some other token."""
    for name in ("tag", "pos", "ent_type", "ent_kb_id", "ent_id"):
        setattr(piece, name, getattr(first, name))
    piece.set_morph(first.morph if first.has_morph() else None)  # type: ignore[attr-defined]
    piece.lemma = piece.orth if first.lemma else 0
    piece.dep_ = "dep" if is_parsed else ""


def _split_tokens(doc: Doc, edges: Iterable[int]) -> None:
    """Split the tokens that these offsets lie inside. The first piece takes a token's place in the parse."""
    starts = [token.idx for token in doc]
    cuts: dict[int, list[int]] = {}
    for edge in sorted(set(edges)):
        token = doc[bisect_right(starts, edge) - 1]
        if 0 < edge - token.idx < len(token):
            cuts.setdefault(token.i, []).append(edge - token.idx)
    if not cuts:
        return
    is_parsed = doc.has_annotation("DEP")
    has_sentences = any(token.is_sent_start is not None for token in doc[1:])
    groups = {key: (group, list(group)) for key, group in doc.spans.items()}
    with doc.retokenize() as retokenizer:
        for i, inner in cuts.items():
            token = doc[i]
            pieces = [token.text[start:end] for start, end in pairwise([0, *inner, len(token)])]
            heads = [(token, 0 if is_parsed else k) for k in range(1, len(pieces))]
            retokenizer.split(token, pieces, [(token.head, 0), *heads])
    moved = list(accumulate((1 + len(cuts.get(i, ())) for i in range(len(starts))), initial=0))
    for i in cuts:
        for piece in doc[moved[i] + 1 : moved[i + 1]]:
            _copy_annotations(doc[moved[i]], piece, is_parsed)
            if not is_parsed:  # otherwise the heads say where sentences begin
                piece.is_sent_start = False if has_sentences else None
    for key, (group, spans) in groups.items():
        kept = [Span(doc, moved[s.start], moved[s.end], s.label, kb_id=s.kb_id, span_id=s.id) for s in spans]
        doc.spans[key] = SpanGroup(doc, name=group.name, attrs=group.attrs, spans=kept)


def _on_tokens(doc: Doc, entities: list[Entity]) -> list[Span]:
    """Make spans of entities, whose edges are those of tokens unless they lie in the space after one."""
    spans = (doc.char_span(start, end, str(label), alignment_mode="expand") for start, end, label, *_ in entities)
    return [span for span in spans if span]


def _add_entities(doc: Doc, outer: list[Span], spans: list[Span]) -> None:
    """Add entities. Those that earlier components found stay, as they do with spaCy's own recogniser."""
    every = [*doc.spans.get(_SPANS_KEY, ()), *spans]
    doc.spans[_SPANS_KEY] = list({(span.start, span.end, span.label): span for span in every}.values())
    kept = list(doc.ents)
    taken = {token.i for span in kept for token in span}
    for span in outer:
        if taken.isdisjoint(range(span.start, span.end)):
            kept.append(span)
            taken.update(range(span.start, span.end))
    doc.set_ents(kept)


class _Component:
    """The component sets `doc.ents` and a group of `doc.spans`, or `token.tag_` if the labels form no spans."""

    def __init__(
        self,
        name: str,
        path: str | None,
        labels: list[str] | None,
        threshold: float | None,
        min_probability: float,
        n_jobs: int,
    ) -> None:
        self.wanted = labels
        self.threshold = None if threshold is None else check_probability("threshold", threshold)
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
        self._extractor_of(model)
        self._model = model
        return self

    def _extractor_of(self, model: Model) -> Extractor | None:
        """Check the settings against a model, and give None if its labels form no spans."""
        if form_spans(read_tags(model.labels)):
            return pipeline_of(model).extractor(None, self.min_probability, self.wanted, self.threshold)
        if self.wanted is not None or self.threshold is not None:
            raise ValueError("labels and threshold are for entities, but the model's labels form no spans")
        return None

    @property
    def _extractor(self) -> Extractor | None:
        return None if self._model is None else self._extractor_of(self._model)

    def _loaded(self) -> Model:
        if self._model is None:
            raise ValueError(f"the fastcrf component has no model: {self._fault}")
        return self._model

    @property
    def labels(self) -> tuple[str, ...]:
        if self._model is None:
            return ()
        if (extractor := self._extractor) is None:
            return tuple(map(str, self._model.labels))
        return tuple(str(kind) for kind in extractor.kinds if extractor.wanted is None or kind in extractor.wanted)

    def _entities(self, extractor: Extractor, docs: list[Doc]) -> list[list[Entity]]:
        batches = in_batches(doc.text for doc in docs)
        parts = map_in_order(lambda batch: extractor.list_entities(*batch), batches, self.n_jobs)
        return [entities for part in parts for entities in part]

    def _annotate_texts(self, extractor: Extractor, docs: list[Doc]) -> None:
        found = outermost = self._entities(extractor, docs)
        if len(chains := extractor.layers.chains) > 1:
            outermost = self._entities(extractor._replace(layers=Layers(chains[:1])), docs)
        for doc, outer, entities in zip(docs, outermost, found, strict=True):
            _split_tokens(doc, (edge for entity in entities for edge in entity[:2]))
            _add_entities(doc, _on_tokens(doc, outer), _on_tokens(doc, entities))

    def _annotate_tokens(self, extractor: Extractor, docs: list[Doc]) -> None:
        (chain,) = extractor.layers.chains
        words = list(map(_words, docs))
        X = [[token.text for token in tokens] for tokens in words]
        found = chain.collect(
            lambda batch: chain.spelling.list_spans(extractor.decode(chain, batch.inputs)[0]), X, self.n_jobs, None
        )
        labels = self.labels
        for doc, tokens, listed in zip(docs, words, found, strict=True):
            kept = (span for span in listed if span.probability >= self.min_probability and span.label in labels)
            spans = [Span(doc, tokens[start].i, tokens[end - 1].i + 1, label) for start, end, label, _ in kept]
            _add_entities(doc, spans, spans)

    def _annotate(self, docs: list[Doc]) -> None:
        """Tag some documents. A model that has a tokenizer gets the text, since it has seen no tokens like spaCy's."""
        model = self._loaded()
        if extractor := self._extractor:
            (self._annotate_texts if model.tokenizer else self._annotate_tokens)(extractor, docs)
            return
        words = list(map(_words, docs))
        X = [[token.text for token in tokens] for tokens in words]
        for tokens, labels in zip(words, model.predict(X, n_jobs=self.n_jobs), strict=True):
            for token, label in zip(tokens, labels, strict=True):
                token.tag_ = str(label)

    def __call__(self, doc: Doc) -> Doc:
        self._annotate([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for docs in minibatch(stream, batch_size):
            self._annotate(docs)
            yield from docs

    def score(self, examples: Iterable[Any], **_: Any) -> dict[str, Any]:
        """Score some examples, for `nlp.evaluate`."""
        return get_ner_prf(examples) if self._extractor else Scorer.score_token_attr(examples, "tag")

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
    "fastcrf",
    default_config={"path": None, "labels": None, "threshold": None, "min_probability": 0.0, "n_jobs": 1},
    assigns=["doc.ents", "doc.spans", "token.tag"],
    retokenizes=True,
)
def _make_component(
    nlp: Language,
    name: str,
    path: str | None,
    labels: list[str] | None,
    threshold: float | None,
    min_probability: float,
    n_jobs: int,
) -> _Component:
    return _Component(name, path, labels, threshold, min_probability, n_jobs)
