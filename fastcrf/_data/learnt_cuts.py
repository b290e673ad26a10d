"""Learns where words must be cut for spans to begin and end at the edges of tokens.

Each cut that the spans need is explained by the first of these that the corpus supports: a rule between unlike
characters, an affix, a rule between like characters, or the one word.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array, bounds_of, owners_of
from .._core.strings import NO_STRINGS, Strings, decode_text
from .._kernels.contract import cutting
from .._kernels.contract.characters import CharacterClass, class_of
from .._kernels.contract.cutting import CAPITALS, DIGIT, LETTERS, Cuts, Cutting, sort_of
from .._kernels.contract.text import Tokens
from .._labels.entities import LabelledSpan
from .texts import end_to_end, in_batches
from .tokenizer import MOST_LEARNT, Tokenizer, learnt_size

# A rule must be needed in at least this share of the tokens that it would cut.
SHARE = 0.05
SHARE_BETWEEN_LETTERS = 0.2  # of one script: that rule leaves no words
SPANS_PER_EXAMPLE = 100  # with more spans than this, a rule needs further examples
LONGEST_AFFIX = 5  # units
LONGEST_COMPOSED = 200  # characters. Composing a longer word might take quadratic time

_SCRIPTS = [*cutting.CASED_SCRIPTS.values(), *cutting.UNCASED_SCRIPTS.values(), cutting.OTHER_LETTER]
_SCRIPT_OF = {sort: script for script in _SCRIPTS for sort in script}
_ATTACHED = (CharacterClass.MARK, CharacterClass.JOINER, CharacterClass.INVISIBLE)
_DEFAULT = Tokenizer()

Family = tuple[str, str]  # the sorts before a cut, and those after it


class Need(NamedTuple):
    """A need is a place in a word where a span begins or ends."""

    word: str
    unit: int  # the one that the cut comes before


def _composed(word: str) -> str:
    return unicodedata.normalize("NFC", word) if len(word) <= LONGEST_COMPOSED else word


def _split(how: Cutting, texts: Strings) -> tuple[Tokens, Array]:
    tokens = _kernels.current().text.cutter(how).split(texts)
    assert tokens.places is not None
    return tokens, tokens.places


def _unit_starts(words: list[str]) -> dict[str, list[int]]:
    """Find where each unit of each word starts."""
    texts = end_to_end(words)
    units, places = _split(Cutting("characters"), texts)
    starts = texts.in_characters(places, units.bounds)[:, 0].tolist()
    return {word: starts[first:after] for word, (first, after) in zip(words, pairwise(units.bounds), strict=True)}


def _needs_in(texts: Strings, spans: list[list[LabelledSpan]], uncut: Tokenizer) -> Counter[Need]:
    """Count the tokens that have each need. Nothing can be done for an end of a span that is inside a unit."""
    tokens = uncut._cutter().split(texts)
    assert tokens.places is not None
    offsets = np.array([span[:2] for row in spans for span in row], np.int64).reshape(-1, 2)
    ends = np.unique(texts.in_bytes(offsets, bounds_of(list(map(len, spans)))))
    holders = np.searchsorted(tokens.places[:, 1], ends, "right")
    is_inside = np.append(tokens.places[:, 0], len(texts.data))[holders] < ends
    if not is_inside.any():
        return Counter()
    ends, holders = ends[is_inside], holders[is_inside]

    chosen, numbers = np.unique(holders, return_inverse=True)
    words = tokens.columns[0].take(chosen)
    units, places = _split(Cutting("characters"), words)
    ends = ends - tokens.places[holders, 0] + words.offsets[numbers]
    following = np.searchsorted(places[:, 0], ends)
    is_between = (places[following - 1, 1] <= ends) & (following < units.bounds[numbers + 1])
    spelled = [_composed(decode_text(word)) for word in words.tolist()]
    found = zip(numbers[is_between].tolist(), (following - units.bounds[numbers])[is_between].tolist(), strict=True)
    return Counter(Need(spelled[number], unit) for number, unit in found)


@lru_cache(1 << 14)
def _sort_or_nothing(character: str) -> str:
    return "" if class_of(character) in _ATTACHED else sort_of(character)


def _family_of(before: str, after: str) -> Family:
    """Generalise a cut between two sorts: from 250|ml to 2|L, and from Game|Informer to other scripts."""
    if before in LETTERS and after in LETTERS:
        if _SCRIPT_OF[before] != _SCRIPT_OF[after]:
            return _SCRIPT_OF[before], _SCRIPT_OF[after]
        return before, after
    return LETTERS if before in LETTERS else before, LETTERS if after in LETTERS else after


def _are_alike(family: Family) -> bool:
    """Tell whether a family cuts numbers, or ordinary words."""
    before, after = family
    if before in _SCRIPT_OF and after in _SCRIPT_OF[before]:
        return before in CAPITALS or after not in CAPITALS
    return before == after == DIGIT


def _pairs_in(families: Iterable[Family]) -> tuple[str, ...]:
    return tuple("".join(pair) for family in families for pair in product(*family))


def _with(cuts: Cuts, more: Cuts) -> Cuts:
    return Cuts(*(old + new for old, new in zip(cuts, more, strict=True)))


class _Evidence:
    """It has the cuts that the spans need, and the corpus that a rule for them would cut too."""

    def __init__(self, texts: list[str], spans: list[list[LabelledSpan]], uncut: Tokenizer) -> None:
        self._texts = texts
        self._uncut = uncut
        self._is_small = sum(map(len, spans)) <= SPANS_PER_EXAMPLE
        self.needs: Counter[Need] = Counter()
        for first, batch in in_batches(texts):
            self.needs.update(_needs_in(end_to_end(batch), spans[first : first + len(batch)], uncut))
        self._starts = _unit_starts(list({need.word for need in self.needs}))

    @cached_property
    def _words(self) -> Counter[str]:
        """Count the corpus's tokens."""
        index = _kernels.current().text.string_index(NO_STRINGS)
        batches = (self._uncut._cutter().split(end_to_end(batch)) for _, batch in in_batches(self._texts))
        ids = np.concatenate([index.find(tokens.columns[0], True) for tokens in batches])
        words: Counter[str] = Counter()
        for word, count in zip(index.strings().tolist(), np.bincount(ids).tolist(), strict=True):
            words[_composed(decode_text(word))] += count
        return words

    @cached_property
    def _tokens_by_family(self) -> Counter[Family]:
        shapes: Counter[str] = Counter()
        for word, count in self._words.items():
            shapes["".join(map(_sort_or_nothing, word))] += count
        found: Counter[Family] = Counter()
        for shape, count in shapes.items():
            for family in {_family_of(*pair) for pair in set(pairwise(shape))}:
                found[family] += count
        return found

    def _family_at(self, need: Need) -> Family:
        before, after = self._starts[need.word][need.unit - 1 : need.unit + 1]
        return _family_of(sort_of(need.word[before]), sort_of(need.word[after]))

    def _has_enough(self, examples: list[Need], fewest: int) -> bool:
        """Tell whether a rule has enough distinct examples. A large corpus must have one more."""
        return len(examples) >= fewest + (not self._is_small)

    def _n_tokens(self, examples: list[Need]) -> int:
        return sum(self.needs[need] for need in examples)

    def unmet(self, cuts: Cuts) -> list[Need]:
        words = list(self._starts)
        texts = end_to_end(words)
        parts, places = _split(Cutting("whitespace", cuts=cuts), texts)
        starts = texts.in_characters(places, parts.bounds)[:, 0].tolist()
        made = {(words[number], start) for number, start in zip(owners_of(parts.bounds).tolist(), starts, strict=True)}
        return [need for need in self.needs if (need.word, self._starts[need.word][need.unit]) not in made]

    def pairs_for(self, needs: list[Need], alike: bool) -> Cuts:
        by_family: defaultdict[Family, list[Need]] = defaultdict(list)
        for need in needs:
            by_family[self._family_at(need)].append(need)
        chosen = []
        for family, examples in by_family.items():
            n_examples, share = (3, SHARE_BETWEEN_LETTERS) if alike and family[0] != DIGIT else (1 + alike, SHARE)
            if _are_alike(family) != alike or not self._has_enough(examples, n_examples):
                continue
            if self._n_tokens(examples) >= share * self._tokens_by_family[family]:
                chosen.append(family)
        return Cuts(pairs=_pairs_in(chosen))

    def all_pairs_for(self, needs: list[Need]) -> Cuts:
        return Cuts(pairs=_pairs_in(set(map(self._family_at, needs))))

    def _affix_candidates(self, needs: list[Need]) -> dict[tuple[str, str], list[Need]]:
        """Group needs by a field of `Cuts` and an entry for it. No affix has a digit."""
        candidates: defaultdict[tuple[str, str], list[Need]] = defaultdict(list)
        for need in needs:
            starts = self._starts[need.word]
            if need.unit <= LONGEST_AFFIX:
                candidates["prefixes", need.word[: starts[need.unit]]].append(need)
            if len(starts) - need.unit <= LONGEST_AFFIX:
                field = "name_suffixes" if sort_of(need.word[0]) in CAPITALS else "suffixes"
                candidates[field, need.word[starts[need.unit] :]].append(need)
        return {
            (field, affix): examples
            for (field, affix), examples in candidates.items()
            if len(affix) <= cutting.LONGEST_KNOWN
            and not any(map(str.isdigit, affix))
            and self._has_enough(examples, 2)
        }

    def _tokens_by_affix(self, wanted: Iterable[tuple[str, str]]) -> Counter[tuple[str, str]]:
        found: Counter[tuple[str, str]] = Counter()
        for field, size in {(field, len(affix)) for field, affix in wanted}:
            part = slice(size) if field == "prefixes" else slice(-size, None)
            for word, count in self._words.items():
                if len(word) > size and (field != "name_suffixes" or sort_of(word[0]) in CAPITALS):
                    found[field, word[part]] += count
        return found

    def affixes_for(self, needs: list[Need]) -> Cuts:
        """Choose affixes, beginning with those that explain most. So a name is no prefix for its many particles."""
        candidates = self._affix_candidates(needs)
        n_tokens = self._tokens_by_affix(candidates)
        chosen: defaultdict[str, list[str]] = defaultdict(list)
        explained: set[Need] = set()
        for field, affix in sorted(candidates, key=lambda key: (-len(candidates[key]), key[0] == "prefixes", key)):
            examples = [need for need in candidates[field, affix] if need not in explained]
            if self._has_enough(examples, 2) and self._n_tokens(examples) >= SHARE * n_tokens[field, affix]:
                chosen[field].append(affix)
                explained.update(examples)
        return Cuts(**{field: tuple(affixes) for field, affixes in chosen.items()})

    def words_for(self, needs: list[Need]) -> Cuts:
        by_word: defaultdict[str, set[int]] = defaultdict(set)
        for need in needs:
            by_word[need.word].add(need.unit)
        return Cuts(words=tuple(self._as_remembered(word, units) for word, units in by_word.items()))

    def _as_remembered(self, word: str, cuts: set[int]) -> str:
        units = [word[start:end] for start, end in pairwise([*self._starts[word], len(word)])]
        are_digits = [sort_of(unit[0]) == DIGIT for unit in units]
        if sum(are_digits) > cutting.MOST_DIGITS:
            units = [
                cutting.HIDDEN_DIGIT if is_digit else unit for unit, is_digit in zip(units, are_digits, strict=True)
            ]
        return "".join(" " * (number in cuts) + unit for number, unit in enumerate(units))


def _rules_for(evidence: _Evidence, cuts: Cuts) -> Cuts:
    cuts = _with(cuts, evidence.pairs_for(evidence.unmet(cuts), alike=False))
    needs = evidence.unmet(cuts)
    with_affixes = _with(cuts, evidence.affixes_for(needs))
    between_alike = evidence.pairs_for(evidence.unmet(with_affixes), alike=True)
    if not any(between_alike):
        return with_affixes
    cuts = _with(cuts, between_alike)  # the affixes that this covers were chance
    return _with(cuts, evidence.affixes_for(evidence.unmet(cuts)))


def tokenizer_for_spans(texts: list[str], spans: list[list[LabelledSpan]], start: Tokenizer = _DEFAULT) -> Tokenizer:
    """Cut further than `start` wherever some checked spans need it. Only "words" learns: any other is returned."""
    if start.kind != "words" or start.pattern is not None:
        return start
    given = start._cutting()
    evidence = _Evidence(texts, spans, Tokenizer._of(given._replace(cuts=Cuts())))
    if not evidence.needs or not evidence.unmet(given.cuts):
        return start
    rules = _rules_for(evidence, given.cuts)
    cuts = _with(rules, evidence.words_for(evidence.unmet(rules)))
    if learnt_size(given.joins, cuts) > MOST_LEARNT:
        cuts = _with(given.cuts, evidence.all_pairs_for(evidence.unmet(given.cuts)))
    return Tokenizer._of(given._replace(cuts=cuts))
