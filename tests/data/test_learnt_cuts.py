import json
import random
import re
import unicodedata

import pytest

from fastcrf import Tokenizer
from fastcrf._data import learnt_cuts
from fastcrf._data.learnt_cuts import tokenizer_for_spans
from fastcrf._labels.entities import LabelledSpan
from tests.support.cutting import cut, random_tokenizer, random_word

pytestmark = pytest.mark.both_sides
PLAIN = ["[Ana] has an A4 iPhone and lives in [Graz] with dogs"] * 200


def learn(marked, start=None):
    """Learn from texts whose spans are in brackets, and check that each span is then whole tokens."""
    texts = [re.sub(r"[][]", "", text) for text in marked]
    spans = [
        [
            LabelledSpan(found.start() - 2 * k, found.end() - 2 * k - 2, "X")
            for k, found in enumerate(re.finditer(r"\[.*?\]", text))
        ]
        for text in marked
    ]
    tokenizer = tokenizer_for_spans(texts, spans, start or Tokenizer())
    for text, row in zip(texts, spans, strict=True):
        edges = {end for pair in tokenizer.offsets(text) for end in pair}
        assert {end for span in row for end in span[:2]} <= edges
    return tokenizer


@pytest.mark.parametrize(
    ("marked", "text", "tokens"),
    [
        (["[250][ml] oat milk"], "2L of A4 milk", "2 L of A4 milk"),
        (["pay USD[100]"], "EUR25 4th", "EUR 25 4th"),
        (["[Game][Informer] said"], "NewYork USA", "New York USA"),
        (["[Apple]은 크다"], "Sony가 크다", "Sony 가 크다"),
        (["[서울]에서 왔다", "[부산]에서 [서울]로", "[대구]로 간다"], "광주에서 인천로 간다", "광주 에서 인천 로 간다"),
        (["[Annas]", "[Anna]s Hund", "[Peter]s Katze"], "das ist Marias", "das ist Maria s"),
        (["ex[Ana] came", "ex[Bo] left"], "exCy Ana", "ex Cy Ana"),
        (["un[kind] folk", "un[fair] play"], "untrue fun", "un true fun"),
        (["[2024][05][17]"], "on 199912", "on 1 9 9 9 1 2"),
        (["AC[GTTAGC]ATGCCA[TTGA]CCGTAGT"], "GATC", "G A T C"),
        (["the [foot]ball game"], "football footnote", "foot ball footnote"),
    ],
)
def test_cuts_generalise(marked, text, tokens):
    assert cut(learn(marked), text) == tokens.split()
    decomposed = learn([unicodedata.normalize("NFD", each) for each in marked])
    assert decomposed == learn(marked)


def test_spans_that_need_nothing_change_nothing():
    assert learn(PLAIN) == learn([]) == learn(["", "no spans"]) == Tokenizer()
    start = learn(["[250]ml"])
    assert learn(["[5]kg"], start) is start
    assert tokenizer_for_spans(["e\u0301👩\u200d⚕"], [[LabelledSpan(1, 3, "X")]]) == Tokenizer()
    assert tokenizer_for_spans(["ab"], [[LabelledSpan(0, 1, "X")]], Tokenizer("whitespace")) == Tokenizer("whitespace")


@pytest.mark.parametrize("sloppy", ["[Lond]on", "[Mc]Coy", "[3]rd", "[19]99", "[cat]s"])
def test_one_sloppy_span_cuts_one_word(sloppy):
    assert learn([*PLAIN, sloppy])._learnt() == {"words": [sloppy[1:].replace("]", " ")]}


def test_a_long_number_is_not_stored():
    tokenizer = learn([*PLAIN, "card [41111111]22223333"])
    assert tokenizer._learnt() == {"words": ["######## ########"]}
    assert cut(tokenizer, "1234567887654321") == ["12345678", "87654321"]


def test_too_many_words_become_rules(monkeypatch):
    monkeypatch.setattr(learnt_cuts, "MOST_LEARNT", 5)
    assert learn([*PLAIN, "[Lond]on"])._learnt() == {"pairs": ["aa"]}


@pytest.mark.parametrize("seed", range(20))
def test_any_spans_of_whole_characters_become_whole_tokens(seed):
    draw = random.Random(seed)
    texts = [" ".join(random_word(draw, 6) for _ in range(8)) for _ in range(draw.choice([3, 30, 150]))]
    spans = []
    for text in texts:
        units = Tokenizer("characters").offsets(text)
        first, last = sorted(draw.choices(units, k=2))
        spans.append([LabelledSpan(first[0], last[1], "X")])
    start = random_tokenizer(draw) if seed % 2 else Tokenizer()
    tokenizer = tokenizer_for_spans(texts, spans, start)
    for text, (span,) in zip(texts, spans, strict=True):
        assert not any(first < end < last for first, last in tokenizer.offsets(text) for end in span[:2])
    if start == Tokenizer():
        assert not re.search(r"\d{6}", json.dumps(tokenizer._fields(), ensure_ascii=False))
