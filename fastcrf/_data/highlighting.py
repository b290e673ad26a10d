"""A text and its entities as HTML. Everything from users is escaped, and none of it enters a style."""

import html
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

from .._core.strings import encode_text
from .._labels.entities import SPAN_SHAPE, LabelledSpan, as_labelled_span

PAGE_START = """<!DOCTYPE html>
<html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Entities</title>
<style>
body { max-width: 60em; margin: 2em auto; padding: 0 1em; font-family: system-ui, sans-serif }
body > div { padding: 0.4em 0; border-bottom: 1px solid #ddd }
</style>
<body>
"""
PAGE_END = "</body>\n</html>\n"

N_HUES = 12
# MathJax would take the text between two dollar signs for a formula, in a notebook.
_TEXT = (
    '<div class="tex2jax_ignore mathjax_ignore" dir="auto" '
    'style="white-space: pre-wrap; overflow-wrap: anywhere; line-height: 2">{}</div>'
)
_MARK = (
    '<mark{title} style="background: {colour}; color: #111; padding: {padding}em 0.3em; border-radius: 0.3em; '
    'unicode-bidi: isolate">'
)
_LABEL = '<bdi style="margin: 0 0.1em 0 0.5em; font-size: 0.7em; font-weight: bold; user-select: none">{}</bdi>'


@dataclass(frozen=True, repr=False)
class Highlighted:
    """A highlighted text shows itself in a notebook, and `str` gives its HTML."""

    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return self.html


def _escaped(text: object) -> str:
    """Escape a text for HTML, and replace any lone surrogate, which could not be saved."""
    return html.escape(str(text).encode("utf-8", "replace").decode())


def choose_hues(labels: Iterable[Any]) -> dict[Any, int]:
    """Choose a hue for each label. A label has the same one in every text, unless another label there has taken it."""
    hues: dict[Any, int] = {}
    for label in sorted(set(labels), key=str):
        usual = zlib.crc32(encode_text(str(label)))
        choices = [(usual + 5 * step) % N_HUES * 360 // N_HUES for step in range(N_HUES)]
        hues[label] = next(hue for hue in choices if len(hues) >= N_HUES or hue not in hues.values())
    return hues


def _read_entity(given: Any, text: str) -> tuple[LabelledSpan, Any]:
    span = as_labelled_span(given, may_be_unknown=True)
    if span is None:
        raise ValueError(f"{given!r} is not an entity. {SPAN_SHAPE}")
    if not 0 <= span.start < span.end <= len(text):
        raise ValueError(f"the entity {tuple(span)} does not lie in this text of {len(text)} characters")
    fields = given if isinstance(given, Mapping) else getattr(given, "_asdict", dict)()
    if fields.get("text", text[span.start : span.end]) != text[span.start : span.end]:
        raise ValueError(f"the entity {fields['text']!r} is from another text: this one has {span.quoted(text)}")
    return span, fields.get("probability")


def _opening(span: LabelledSpan, probability: Any, hues: dict[Any, int], is_inner: bool) -> str:
    title = f' title="probability {float(probability):.3f}"' if isinstance(probability, Real) else ""
    colour = "#ddd" if span.label is None else f"hsl({hues[span.label]}, 75%, {74 if is_inner else 84}%)"
    return _MARK.format(title=title, colour=colour, padding=0.05 if is_inner else 0.2)


def highlight(text: str, entities: Iterable[Any], hues: dict[Any, int] | None = None) -> Highlighted:
    """Nest a mark in those of the entities around it. One that outlasts them is cut, and its last part is labelled."""
    spans = sorted((_read_entity(given, text) for given in entities), key=lambda pair: (pair[0].start, -pair[0].end))
    hues = hues or choose_hues(span.label for span, _ in spans if span.label is not None)
    waiting = spans[::-1]
    unended: list[tuple[LabelledSpan, Any]] = []  # the outermost first
    parts = []
    for at, next_edge in pairwise([*sorted({0, *(edge for span, _ in spans for edge in span[:2])}), len(text)]):
        n_kept = next((depth for depth, (span, _) in enumerate(unended) if span.end == at), len(unended))
        for span, _ in reversed(unended[n_kept:]):
            label = _LABEL.format(_escaped("?" if span.label is None else span.label))
            parts.append(f"{label if span.end == at else ''}</mark>")
        beginning = [pair for pair in unended[n_kept:] if pair[0].end > at]
        del unended[n_kept:]
        while waiting and waiting[-1][0].start == at:
            beginning.append(waiting.pop())
        for pair in sorted(beginning, key=lambda pair: -pair[0].end):
            parts.append(_opening(*pair, hues, is_inner=bool(unended)))
            unended.append(pair)
        parts.append(_escaped(text[at:next_edge]))
    return Highlighted(_TEXT.format("".join(parts)))
