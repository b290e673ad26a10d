"""spaCy's binary corpora, which are named .spacy. Only spaCy itself can read them."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..._core.errors import Place
from ..._core.extras import needs_extra
from ..text_file import open_bytes, unpacking
from .records import BadRecords, Record


def _as_triples(spans: Iterable[Any]) -> list[list[Any]]:
    return [[span.start_char, span.end_char, span.label_] for span in spans]


def _read_docs(path: str) -> Iterator[Any]:
    with needs_extra("spacy", "spacy", "read_annotations"):
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    with open_bytes(path) as file, unpacking(path):
        data = file.read()
    try:
        yield from DocBin().from_bytes(data).get_docs(Vocab())
    except Exception as error:  # spaCy lets through whatever zlib, msgpack or NumPy raises
        raise Place(path).error(f"it is not a whole DocBin of spaCy ({type(error).__name__})") from None


def read_spacy_file(path: str, label_key: str | None, bad: BadRecords) -> Iterator[Record]:
    """Yield each document with its entities, or with its one group of spans. One that has neither is left out."""
    for number, doc in enumerate(_read_docs(path), 1):
        place = Place(path, None, number)
        groups = {name: _as_triples(group) for name, group in doc.spans.items()}
        if label_key not in (None, "ents") or (groups and not doc.has_annotation("ENT_IOB")):
            only = next(iter(groups.values())) if len(groups) == 1 and label_key is None else []
            yield Record({"text": doc.text, "ents": only, "spans": {} if only else groups}, place)
        elif doc.has_annotation("ENT_IOB", require_complete=True):
            yield Record({"text": doc.text, "ents": _as_triples(doc.ents), "spans": groups}, place)
        elif doc.has_annotation("ENT_IOB"):
            bad.add(place.error("some of its tokens are marked as missing, so its list of entities is not complete"))
