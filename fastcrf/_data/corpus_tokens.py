"""Learns to cut raw text as a corpus was cut, from that corpus's distinct tokens."""

import re
from collections import Counter
from itertools import product

import numpy as np

from .. import _kernels
from .._core.arrays import Array, distinct
from .._core.strings import NO_STRINGS, Strings, decode_text
from .._kernels.contract import cutting
from .._kernels.contract.characters import normal_form
from .._kernels.contract.cutting import DIGIT, NEIGHBOURS, PUNCTUATION, Cuts, Cutting, Joins, as_neighbour, sort_of
from .texts import end_to_end
from .tokenizer import Tokenizer

LONGEST_READ = 200  # bytes. A longer word teaches nothing
MOST_KNOWN = 2000
# A token is remembered if it is at least this common, as a share of its rarest part. So a stray "said." is not.
KNOWN_SHARE = 0.25
# A rule for a mark needs one word for this many in the corpus, and then some for each time that the mark stands alone.
WORDS_PER_EXAMPLE = 10_000
SHARE_OF_ALONE = 0.05
SHARE_IF_UNRELATED = 0.002  # a comma between digits, say, has little to do with one alone

LEADING, TRAILING = "@#$+-", "%-"  # the marks that a rule may tie to one end of a word
REPEATED = ".-!?*_=~`'+#$<>"  # those whose runs it may keep whole

_URL = re.compile(r"^(?:\w+://|www\.)\w", re.MULTILINE)
_INITIAL = re.compile(r"^([^\W\d_])\.$", re.MULTILINE)
_ACRONYM = re.compile(r"^(?:[^\W\d_]\.){2,}$", re.MULTILINE)
_RUN = re.compile(rf"^([{re.escape(REPEATED)}])\1+$", re.MULTILINE)
_EMOTICON = re.compile(r"[:;=]-?[()]|<3")  # its parts are always far commoner
_CLITIC = re.compile(r"^(?:'[a-z]{1,2}|n't)$", re.MULTILINE | re.IGNORECASE)
_ELISION = re.compile(r"^[a-z]{1,2}'$", re.MULTILINE | re.IGNORECASE)


class _Corpus:
    """It tells how often a corpus has any string as a token."""

    def __init__(self, words: Strings, counts: Array) -> None:
        self._index = _kernels.current().text.string_index(NO_STRINGS)
        ids = self._index.find(words, True)
        self._counts = np.bincount(ids, counts, len(self._index) + 1)  # the last is that of an unknown word
        self.noise = len(self._index) / WORDS_PER_EXAMPLE  # so many examples of anything may be mistakes

    def counts_of(self, words: Strings) -> Array:
        return self._counts[self._index.find(words, False)]


def _compounds(words: Strings, counts: Array) -> dict[str, int]:
    """Count the words that "words" would cut, by their normal form. One with white space can never be joined."""
    tokens = Tokenizer()._cutter().split(words)
    sizes = np.diff(words.offsets)
    covered = np.diff(tokens.columns[0].offsets[tokens.bounds])
    chosen = np.flatnonzero((np.diff(tokens.bounds) > 1) & (covered == sizes) & (sizes <= LONGEST_READ))
    found: dict[str, int] = {}
    for word, count in zip(words.take(chosen).tolist(), counts[chosen].tolist(), strict=True):
        normal = normal_form(decode_text(word))
        found[normal] = found.get(normal, 0) + count
    return {word: count for word, count in found.items() if word.isprintable() and " " not in word}


def _examples_by_rule(lines: str) -> Counter[str]:
    """Count the examples of each mark between two neighbours. Words that begin alike, as anti-x and anti-y, are one."""
    codes = np.frombuffer(f"\n{lines}\n\n\n".encode("utf-32-le"), np.uint32).astype(np.int64)
    present = np.flatnonzero(np.bincount(codes))
    sorts = [sort_of(chr(code)) for code in present.tolist()]
    neighbours, marks = np.zeros((2, present[-1] + 1), np.int8)
    neighbours[present] = [NEIGHBOURS.index(as_neighbour(sort)) for sort in sorts]
    marks[present] = [PUNCTUATION.find(sort) for sort in sorts]

    places = np.flatnonzero(marks[codes] >= 0)
    line_starts = np.flatnonzero(codes == ord("\n")) + 1
    starts = line_starts[np.searchsorted(line_starts, places, "right") - 1]
    beginnings = (codes[starts] * 0x10001 + codes[starts + 1]) * 0x10001 + codes[starts + 2]
    shape = (len(NEIGHBOURS), len(PUNCTUATION), len(NEIGHBOURS))
    rules = np.ravel_multi_index(
        (neighbours[codes[places - 1]], marks[codes[places]], neighbours[codes[places + 1]]), shape
    )
    n_rules = int(np.prod(shape))
    counts = np.bincount(distinct(beginnings % (1 << 48) * n_rules + rules) % n_rules, minlength=n_rules)
    names = map("".join, product(NEIGHBOURS, PUNCTUATION, NEIGHBOURS))
    return Counter({name: count for name, count in zip(names, counts.tolist(), strict=True) if count})


def _in_any_case(rule: str) -> list[str]:
    before, after = ("Aa" if each in "Aa" else each for each in (rule[0], rule[2]))
    return list(map("".join, product(before, rule[1], after)))


def _share_needed(rule: str) -> float | None:
    """Weigh a mark that stands alone against a rule for it, or give None if no corpus should have that rule."""
    before, mark, after = rule[0], rule[1], rule[2]
    if before == " " or after == " ":
        is_allowed = before != after and mark in (LEADING if before == " " else TRAILING)
        return SHARE_OF_ALONE if is_allowed else None
    if before == after == DIGIT or mark == ".":
        return SHARE_IF_UNRELATED
    return None if mark in ',;!?()[]{}"' else SHARE_OF_ALONE


def _rules_for_marks(lines: str, corpus: _Corpus) -> list[str]:
    pooled: Counter[str] = Counter()
    for rule, count in _examples_by_rule(lines).items():
        pooled[rule if rule[1] == "." else rule.lower()] += count  # "end.Next" is not like "U.S" or "example.org"
    alone = dict(zip(PUNCTUATION, corpus.counts_of(end_to_end(PUNCTUATION)).tolist(), strict=True))
    rules = []
    for rule, count in pooled.items():
        share = _share_needed(rule)
        if share is not None and count > corpus.noise + share * alone[rule[1]]:
            rules += [rule] if rule[1] == "." else _in_any_case(rule)
    return rules


def _named_rules(lines: str, compounds: dict[str, int], corpus: _Corpus) -> list[str]:
    runs: Counter[str] = Counter()
    for run in _RUN.finditer(lines):
        runs[run[1] * 2] += compounds[run[0]]
    rules = [rule for rule, count in runs.items() if count > corpus.noise]
    if sum(map(str.isupper, _INITIAL.findall(lines))) > corpus.noise:
        rules.append(cutting.INITIALS)
    if len(_ACRONYM.findall(lines)) > corpus.noise:
        rules += [cutting.ACRONYMS, "A.A"]
    if len(_URL.findall(lines)) > corpus.noise:
        rules.append(cutting.URLS)
    return rules


def _affixes(lines: str, compounds: dict[str, int], corpus: _Corpus) -> Cuts:
    """Find those such as 's and l' that stand alone more often than they are part of a word."""
    with_apostrophe = [(word, count) for word, count in compounds.items() if "'" in word]
    ends: Counter[str] = Counter()
    beginnings: Counter[str] = Counter()
    for word, count in with_apostrophe:
        for size in range(2, min(len(word), 4)):
            ends[word[-size:]] += count
            beginnings[word[:size]] += count
    return Cuts(
        prefixes=tuple(each for each in _ELISION.findall(lines) if compounds[each] > beginnings[each] + corpus.noise),
        suffixes=tuple(each for each in _CLITIC.findall(lines) if compounds[each] > ends[each] + corpus.noise),
    )


def _may_be_stored(word: str) -> bool:
    return len(word) <= cutting.LONGEST_KNOWN and sum(map(str.isdigit, word)) <= cutting.MOST_DIGITS


def _unexplained(compounds: dict[str, int], by_rules: Cutting, corpus: _Corpus) -> list[str]:
    """List the commonest words that the rules would cut, unless their parts are far commoner."""
    words = list(compounds)
    parts = _kernels.current().text.cutter(by_rules).split(end_to_end(words))
    rarest = np.minimum.reduceat(np.append(corpus.counts_of(parts.columns[0]), np.inf), parts.bounds[:-1])
    counts = np.array(list(compounds.values()))
    is_common = counts >= KNOWN_SHARE * rarest
    cut = np.flatnonzero(np.diff(parts.bounds) > 1).tolist()
    wanted = filter(_may_be_stored, [words[k] for k in cut if is_common[k] or _EMOTICON.fullmatch(words[k])])
    return sorted(wanted, key=lambda word: (-compounds[word], word))[:MOST_KNOWN]


def _is_of_characters(words: Strings) -> bool:
    """Tell whether every word is one character, and some are letters that "words" would run together."""
    if np.diff(words.offsets).max(initial=0) > cutting.LONGEST_KNOWN:
        return False
    if (np.diff(Tokenizer("characters")._cutter().split(words).bounds) > 1).any():
        return False
    return any(as_neighbour(sort_of(decode_text(word)[0])) != " " for word in words.tolist() if word)


def tokenizer_for_words(words: Strings, counts: Array) -> Tokenizer:
    """Make a tokenizer that cuts raw text as a corpus was cut, given its distinct tokens and how often each occurs."""
    compounds = _compounds(words, counts)
    if not compounds:
        return Tokenizer("characters" if _is_of_characters(words) else "words")
    corpus = _Corpus(words, counts)
    lines = "\n".join(compounds)
    cuts = _affixes(lines, compounds, corpus)
    rules = _rules_for_marks(lines, corpus) + _named_rules(lines, compounds, corpus)
    if any(cuts):  # a word is joined before its affix is cut off
        rules += _in_any_case("a'a")
    known = _unexplained(compounds, Cutting("words", joins=Joins(tuple(rules)), cuts=cuts), corpus)
    return Tokenizer._of(Cutting("words", joins=Joins(tuple(rules), tuple(known)), cuts=cuts))
