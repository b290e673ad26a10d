"""The cues of contract/context.py."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...._core.arrays import Array
from ...._core.strings import decode_text
from ...contract.chain import Lattice, Query, SpanRules
from ...contract.characters import folded, normal_cell
from ...contract.context import CUES_PER_KIND, N_CASES, N_VOTES, Initial
from ...contract.text import Tokens
from .lattice import infer


class Mention(NamedTuple):
    token: int
    word: str
    word_before: str | None  # in its sentence
    initial: Initial
    kind: int  # or -1
    goes_on: bool  # with the entity of the token before
    lead: float


def _mentions(tokens: Tokens, lattice: Lattice, rules: SpanRules) -> list[Mention]:
    path = np.maximum(infer(lattice, Query(path=True)).path, 0).tolist()
    firsts = set(tokens.bounds.tolist())
    mentions: list[Mention] = []
    for t, cell in enumerate(map(decode_text, tokens.columns[0].tolist())):
        is_first, letter, kind = t in firsts, normal_cell(cell)[:1], int(rules.kinds[path[t]])
        capital = Initial.FIRST_CAPITAL if is_first else Initial.CAPITAL
        initial = Initial.LOWER if letter.islower() else capital if letter.isupper() else Initial.UNCASED
        scores = lattice.emissions[t] + (0 if is_first else lattice.transitions[path[t - 1]])
        lead = float(scores[path[t]]) - float(scores.max(where=rules.kinds != kind, initial=-np.inf))
        goes_on = not is_first and rules.leaves[path[t - 1]] == rules.needs[path[t]]
        mentions.append(Mention(t, folded(cell), None if is_first else mentions[-1].word, initial, kind, goes_on, lead))
    return mentions


def _cues_of(mention: Mention, others: list[Mention]) -> Iterator[int]:
    initials = {other.initial for other in others}
    has_lower = mention.initial in (Initial.CAPITAL, Initial.FIRST_CAPITAL) and Initial.LOWER in initials
    has_capital = mention.initial in (Initial.LOWER, Initial.FIRST_CAPITAL) and Initial.CAPITAL in initials
    if has_lower or has_capital:
        yield 4 * mention.initial + 2 * has_capital + has_lower
    initial = Initial.CAPITAL if mention.initial is Initial.FIRST_CAPITAL else mention.initial
    if in_entities := [other for other in others if other.kind >= 0]:
        surest = max(in_entities, key=lambda other: other.lead)
        counts = Counter(other.kind for other in others)
        is_usual = counts[surest.kind] >= counts[-1]
        yield N_CASES + surest.kind * CUES_PER_KIND + 4 * initial + 2 * is_usual + (surest.lead > mention.lead)
    if pairs := [other for other in in_entities if other.goes_on and other.word_before == mention.word_before]:
        yield N_CASES + pairs[0].kind * CUES_PER_KIND + N_VOTES + initial


def find_cues(tokens: Tokens, lattice: Lattice, rules: SpanRules) -> Array:
    mentions = _mentions(tokens, lattice, rules)
    cues = []
    for first, last in pairwise(tokens.passage_bounds().tolist()):
        passage = mentions[tokens.bounds[first] : tokens.bounds[last]] if last - first > 1 else []
        by_word = defaultdict(list)
        for mention in passage:
            by_word[mention.word].append(mention)
        for mention in passage:
            others = [other for other in by_word[mention.word] if other is not mention]
            cues += [(mention.token, cue) for cue in _cues_of(mention, others)]
    return np.array(cues, np.int64).reshape(-1, 2)
