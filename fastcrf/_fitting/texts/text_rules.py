"""Learns how a model is to cut raw text: into tokens as its corpus was, and into sentences where that does no harm."""

import numpy as np

from ..._core.arrays import Array
from ..._core.strings import Strings, decode_text
from ..._data.corpus_tokens import tokenizer_for_words
from ..._data.text_reader import segment
from ..._data.texts import end_to_end
from ..._data.tokenizer import Tokenizer
from ..._features.encoders.encoder import ColumnEncoder
from ..._features.known_words import among_values
from ..._kernels.contract.characters import folded
from ..._kernels.contract.sentences import CLOSERS, Segmenting, Space
from ..._kernels.contract.text import Tokens
from ..._labels.schemes import read_tags
from ..._model import Pipeline
from ..._model.scorer import Scorer
from .alignment import Alignment

RECORD_SHARE = 0.5  # of the tokens. If more lie in spans, the texts are records such as addresses, and not prose
ENOUGH_LINES = 20  # from which a model learns what a line break means. Fewer do where there is one for each text
MOST_CROSSED = 0.05  # the share of the ends of sentences that spans may cross, if those are to be cuts at all
LONGEST_ABBREVIATION = 20  # characters
SPACED_SHARE = 0.5  # of the commas and full stops that stand apart, in a corpus of tokens with spaces between


def _abbreviations_of(tokenizer: Tokenizer) -> set[str]:
    return {folded(word[:-1]) for word in tokenizer._joins.known if word.endswith(".") and word[0].isalpha()}


def _stem_before(tokens: Tokens, t: int) -> str:
    """Find the stem of the stop that ends a sentence before the token t."""
    words = ["", *map(decode_text, tokens.columns[0].between(max(t - 8, 0), t).tolist())]
    while len(words) > 2 and words[-1] in list(CLOSERS):
        words.pop()
    return folded(words[-1][:-1] or words[-2])


def _spaces_punctuation(tokens: Tokens) -> bool:
    """Tell whether most of the commas and full stops that have a space after them have one before them too."""
    assert tokens.spaces is not None
    (cells,) = tokens.columns
    is_mark = (np.diff(cells.offsets) == 1) & np.isin(cells.data[cells.offsets[:-1]], list(b",."))
    is_apart = tokens.spaces[is_mark & (np.append(tokens.spaces[1:], Space.SINGLE) != Space.NONE)] != Space.NONE
    return bool(is_apart.sum() > SPACED_SHARE * len(is_apart))


def segmenting_for(alignment: Alignment, tokenizer: Tokenizer) -> Segmenting:
    """Choose the cuts that spans seldom cross. Where the texts have lines, the model is left to learn those."""
    abbreviations = _abbreviations_of(tokenizer)
    at_stops_alone = Segmenting(at_paragraphs=False, at_lines=False, abbreviations=tuple(sorted(abbreviations)))
    tokens = segment(at_stops_alone, alignment.texts, alignment.tokens)
    assert tokens.spaces is not None
    is_inside = alignment.is_inside_span()
    is_prose = alignment.is_in_span().sum() <= RECORD_SHARE * len(is_inside)
    is_line = tokens.spaces >= Space.LINE
    has_lines = is_line.sum() >= min(ENOUGH_LINES, np.count_nonzero(np.diff(alignment.tokens.bounds)))
    stops = tokens.bounds[:-1]
    crossed = stops[is_inside[stops]]
    at_stops = is_prose and len(crossed) <= MOST_CROSSED * len(stops)
    if at_stops:
        stems = (_stem_before(tokens, t) for t in crossed.tolist())
        abbreviations |= {
            stem for stem in stems if stem.replace(".", "").isalpha() and len(stem) <= LONGEST_ABBREVIATION
        }
    return Segmenting(
        at_paragraphs=not (is_inside & (tokens.spaces >= Space.PARAGRAPH)).any(),
        at_lines=bool(is_prose and not has_lines and not (is_inside & is_line).any()),
        at_stops=bool(at_stops),
        abbreviations=tuple(sorted(abbreviations)),
        spaces_punctuation=_spaces_punctuation(tokens),
    )


def _corpus_tokenizer(scorer: Scorer, counted_words: tuple[Strings, Array]) -> Tokenizer:
    """Learn a corpus's tokens. It keeps only the words that the model's attributes spell out anyway."""
    assert isinstance(scorer.features.encoder, ColumnEncoder)
    tokenizer = tokenizer_for_words(*counted_words)
    cutting = tokenizer._cutting()
    if not cutting.joins.known:
        return tokenizer
    kept = among_values({0: end_to_end(cutting.joins.known)}, scorer.features.encoder.cell_values())[0]
    return Tokenizer._of(cutting._replace(joins=cutting.joins._replace(known=tuple(map(decode_text, kept.tolist())))))


def for_raw_text(scorer: Scorer, counted_words: tuple[Strings, Array] | None = None) -> Pipeline:
    """Make the pipeline of a scorer that has learnt from tokens. If those were plain words, it serves raw text too."""
    if scorer.features.n_columns != 1:
        return Pipeline(scorer)
    tokenizer = Tokenizer() if counted_words is None else _corpus_tokenizer(scorer, counted_words)
    is_prose = any(tag.role == "O" for tag in read_tags(scorer.labels).values())
    abbreviations = tuple(sorted(_abbreviations_of(tokenizer)))
    segmenting = Segmenting(True, is_prose, is_prose, abbreviations, spaces_punctuation=True)
    return Pipeline(scorer, tokenizer, segmenting, is_of_tokens=True)
