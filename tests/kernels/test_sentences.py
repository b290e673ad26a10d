"""The kernels of whole texts: sentences and spaces, the facts about a token, hidden words, and cues."""

import pickle
import random
from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastcrf import Templates, Tokenizer, _kernels
from fastcrf._core.arrays import bounds_of
from fastcrf._core.strings import decode_text
from fastcrf._data.text_reader import TextReader
from fastcrf._data.texts import end_to_end
from fastcrf._features.encoders.templates import TemplateEncoder
from fastcrf._kernels.contract.chain import Lattice
from fastcrf._kernels.contract.sentences import FACTS, Segmenting
from fastcrf._kernels.contract.text import STATE, Tokens
from fastcrf._labels.spans import SpanSpelling
from tests.support.marks import slow
from tests.support.synthetic import draw_scores, on_reference
from tests.support.texts import AWKWARD

PIECES = [
    *"..!?,;)\"'”»。！…(",
    "Dr",
    "dr",
    "etc",
    "It",
    "rains",
    "U.S.",
    "é",
    "E\u0301",
    "ǅ",
    "東",
    "12",
    "ª",
    "Ⓐ",
    "ﬁx",
    "x²",
]
GAPS = [
    "",
    "",
    "",
    " ",
    " ",
    " ",
    " ",
    "  ",
    "\t",
    "\n",
    "\r\n",
    "\r",
    "\n\n",
    "\n   ",
    "\n\n\t\t",
    "\f",
    "\u2028",
    "\xa0",
]


def random_prose(count, seed):
    draw = random.Random(seed)

    def piece():
        return draw.choice(GAPS) + draw.choice(PIECES if draw.random() < 0.9 else [*AWKWARD, "\ud83d"])

    return ["".join(piece() for _ in range(draw.choice([0, 1, 3, 15, 60]))) for _ in range(count)]


def read(texts, kind="words", goes_on=False, **rules):
    return TextReader(Tokenizer(kind), Segmenting(**rules)).read(end_to_end(texts), 0, goes_on)


@pytest.mark.both_sides
@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("It rains. |We stay! |Why? |So", {}),
        ('He said "go home." |Then he left.', {}),
        ("Ask Dr. Li and J. Wu at 3.5 km. |Then go", {}),
        ("It fell approx. ten times", {}),
        ("it rains. |we stay", {}),
        ("Ask Prof. Li. Now", {"abbreviations": ("prof",)}),
        ("雨が降る。|「行く！」|東京", {}),
        ("A title\n|The text\ngoes on\n\n|and on", {}),
        ("one two three four five six seven eight nine ten\nEleven", {}),
        ("A title\nThe text. More\n\n|Last", {"at_lines": False, "at_stops": False}),
        ("A title\n\nThe text", {"at_lines": False, "at_paragraphs": False}),
    ],
)
def test_where_sentences_end(text, rules):
    tokens = read([text.replace("|", "")], **rules)
    words = list(map(decode_text, tokens.columns[0].tolist()))
    sentences = ["".join(words[a:b]) for a, b in pairwise(tokens.bounds)]
    assert sentences == "".join(text.split()).split("|")


@pytest.mark.both_sides
def test_the_space_before_each_token():
    def spaces(text, **rules):
        return [FACTS["space"][code] for code in read([text], **rules).spaces]

    expected = ["single", "none", "wide", "wide", "line", "line+2", "line+4", "paragraph", "paragraph+8"]
    assert spaces(" a,  b\tc\r\nd\n e\n\tf\n \ng\f     h") == expected
    assert (
        spaces("\n\na") == ["single"]
        and spaces("   a") == ["line+4"]
        and spaces("\n\na", goes_on=True) == ["paragraph"]
    )
    assert spaces("(a-b),", spaces_punctuation=True) == ["single", "single", "none", "none", "single", "single"]


@pytest.mark.both_sides
def test_a_sentence_has_a_longest_length():
    assert read(["a " * 50_003]).bounds.tolist() == [0, 50_000, 50_003]


@pytest.mark.compiled
@pytest.mark.parametrize("kind", ["words", "characters", *slow("whitespace")])
def test_the_segmenter_agrees_with_the_reference(kind):
    for seed, flags in enumerate(product([True, False], repeat=5)):
        rules = dict(
            zip(["at_paragraphs", "at_lines", "at_stops", "spaces_punctuation", "goes_on"], flags, strict=True)
        )
        texts, rules["abbreviations"] = random_prose(12, seed), ("etc", "u.s", "é", "")[: seed % 5]
        ours, theirs = read(texts, kind, **rules), on_reference(lambda: read(texts, kind, **rules))  # noqa: B023
        for name in ("bounds", "text_bounds", "spaces"):
            assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=f"{name} {rules}")


@pytest.mark.compiled
def test_the_segmenter_checks_its_tokens():
    texts, segmenter = end_to_end(["a b", "c"]), _kernels.current().text.segmenter(Segmenting())
    tokens = Tokenizer()._split(texts, 0)
    for places in (
        tokens.places + 1,
        tokens.places - 1,
        tokens.places[::-1].copy(),
        tokens.places * 0,
        tokens.places[:2],
    ):
        with pytest.raises(ValueError, match="malformed"):
            segmenter.segment(texts, tokens._replace(places=places))


def encoder_of(templates=None):
    return TemplateEncoder((templates or Templates.default())._for_texts(Tokenizer()), 1)


def attributes(encoder, tokens, learn):
    """List the names of each token's attributes."""
    entries = encoder.encode(encoder.prepare(tokens), learn).states
    names = encoder.names(STATE)
    return [{names[k] for k in entries.ids[a:b] if k >= 0} for a, b in pairwise(entries.offsets.tolist())]


@pytest.mark.both_sides
def test_the_facts_of_a_token():
    encoder = encoder_of(Templates(["space(word[0])", "sentence_case(word[0])"]))
    lower, upper, paragraph = "sentence_case(word[0])=lower", "sentence_case(word[0])=upper", "space(word[0])=paragraph"
    expected = [{lower}, {lower, "space(word[0])=none"}, {upper, paragraph}, {upper}, {paragraph}, set(), set()]
    assert attributes(encoder, read(["é,\n\nÉ 1\n\na B", "12"]), True) == expected


@pytest.mark.both_sides
def test_hidden_and_unknown_words():
    encoder, tokens = encoder_of(), read(["Ana Quorzib ab1234 Ana"])
    ana, hidden, digits, _ = attributes(encoder, tokens._replace(hidden=np.uint8([0, 1, 2, 0])), True)
    unknown = "lower(word[0])=<unknown>"
    assert "lower(word[0])=ana" in ana and unknown in hidden & digits
    assert any(name.endswith("=zib") for name in hidden) and not any("quorzib" in name.lower() for name in ana | hidden)
    assert any(name.endswith("=ab") for name in digits) and not any(name.endswith(("34", "ab1")) for name in digits)
    known, new = attributes(type(encoder).restore(encoder.contents()), read(["ＡＮＡ Zoe"]), False)
    assert "lower(word[0])=ana" in known - new and unknown in new - known


@pytest.mark.compiled
@pytest.mark.parametrize("seed", [0, *slow(1, 2)])
def test_facts_and_hidden_words_agree_with_the_reference(seed):
    more = [
        "space(word[-2]) & space(word[2])",
        "sentence_case(word[1])",
        "prefix(space(word[0]), 4)",
        "suffix(word[1], 2)",
    ]
    templates = Templates([*Templates.default()._templates, *more])

    def run():
        encoder, tokens, new = encoder_of(templates), read(random_prose(15, seed)), read(random_prose(15, seed + 10))
        hidden = np.random.default_rng(seed).choice(np.uint8([0, 0, 1, 2]), tokens.bounds[-1])
        learnt = attributes(encoder, tokens._replace(hidden=hidden), True)
        restored = pickle.loads(pickle.dumps(encoder.contents()))
        return learnt, *(attributes(type(encoder).restore(restored), each, False) for each in (tokens, new))

    assert run() == on_reference(run)


def cues_of(words, labels, sentences, emissions, transitions=None, text_bounds=None):
    bounds = bounds_of(sentences)
    text_bounds = np.array([0, len(sentences)] if text_bounds is None else text_bounds, np.int64)
    steps = np.zeros((len(labels),) * 2) if transitions is None else transitions
    lattice = Lattice(np.asarray(emissions, np.float32), steps.astype(np.float32), bounds)
    tokens = Tokens((end_to_end(words),), bounds, None, text_bounds)
    return _kernels.current().chain.find_cues(tokens, lattice, SpanSpelling(labels).rules).tolist()


@pytest.mark.both_sides
def test_the_cues_of_a_small_text():
    words, labels = ["to", "New", "York", "New", "YORK", "new"], ("B-X", "I-X", "O")
    emissions = [[0, 0, 1], [5, 0, 0], [0, 5, 0], [0, 0, 1], [0, 0, 9], [0, 0, 1]]
    # The cases are 4 * initial + 2 * capital + lower. The votes are 16 + 4 * initial + 2 * usual + surer.
    expected = [[1, 5], [3, 15], [3, 23], [4, 22], [4, 29], [5, 2], [5, 19]]
    assert cues_of(words, labels, [3, 3], emissions) == expected
    assert cues_of(words, labels, [6], emissions) == cues_of(words, labels, [3, 3], emissions, None, [0, 1, 2]) == []


@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize(
    "labels", [("B-X", "B-Y", "I-X", "I-Y", "O"), ("B-X", "E-X", "O", "S-X", "S-Y"), ("N", "V"), ("O",)]
)
def test_cues_agree_with_the_reference(labels):
    random = np.random.default_rng(0)
    sentences = random.integers(0, 7, 150)
    words = random.choice(
        ["Ana", "ana", "ANA", "Zoë", "Zoe\u0308", "zoë", "東", "1", "the", "ǅ", "Ⓐ", "\ud83d"], sentences.sum()
    )
    scores = [draw_scores(random, (size, len(labels)), "plain") for size in (len(words), len(labels))]
    given = words.tolist(), labels, sentences, *scores, [0, *np.sort(random.integers(0, 151, 30)), 150]
    assert cues_of(*given) == on_reference(lambda: cues_of(*given)) != []


@pytest.mark.both_sides
def test_no_cue_passes_between_the_passages_of_a_long_text():
    def cued(n_between):
        words = ["Ana", *map(str, range(n_between)), "Ana"]
        emissions = [[1, 0], *[[0, 1]] * (n_between + 1)]
        return [token for token, _ in cues_of(words, ("B-X", "O"), [1, n_between, 1], emissions)]

    assert (cued(8190), cued(8191)) == ([8191], [])
