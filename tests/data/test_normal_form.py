import random
import sys
import unicodedata

import pytest

from fastcrf import _kernels
from fastcrf._core.strings import Strings, decode_text, encode_text
from fastcrf._data.texts import end_to_end
from fastcrf._features.templates.cell_functions import OF_TOKENIZERS
from fastcrf._kernels.contract.characters import normal_form
from fastcrf._kernels.contract.text import View
from tests.support.texts import random_texts

pytestmark = pytest.mark.both_sides
NORMAL = OF_TOKENIZERS["normal"]


def by_kernel(cells, in_python=lambda cell: encode_text(NORMAL(decode_text(cell)))):
    chain = _kernels.current().text.view_chain((View(0, -1, "normal", 0, in_python),))
    return list(map(decode_text, chain(end_to_end(cells)).tolist()))


def awkward_cells(count):
    characters = list(map(chr, range(0x20000)))
    groups = [
        [each for each in characters if unicodedata.combining(each)],
        [each for each in characters if unicodedata.decomposition(each)],
        [each for each in characters if unicodedata.category(each) in ("Cf", "Mc", "Pd", "Pi", "Pf")],
        "aeoAS<=\u0301\u0323\u0308\u034f\ufe0f\u1100\u1161\u11a8가\u0bc6\u0bbeか\u3099\uff9e\ud800\xb4",
    ]
    choose = random.Random(0)
    return ["".join(choose.choice(choose.choice(groups)) for _ in range(choose.randint(1, 4))) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("Zoe\u0308", "Zoë"),
        ("O\u2019Neil\xb4s", "O'Neil's"),
        ("\u201eja\u201c\xbb", '"ja""'),
        ("1\u20132\u20113", "1-2-3"),
        ("co\xadop\u200e", "coop"),
        ("e\u200d\u0301", "é"),
        ("\ufb01\uff21\xb2\u2460", "fiA21"),
        ("\u2764\ufe0f", "\u2764"),
        ("\u200b\xad", "\u200b\xad"),
        ("\ud800", "\ud800"),
        ("", ""),
    ],
)
def test_examples(text, normal):
    assert normal_form(text) == normal
    assert by_kernel([text]) == [normal]


def test_it_is_idempotent_and_the_same_for_composed_and_decomposed_text():
    for cell in awkward_cells(20_000):
        normal = normal_form(cell)
        assert normal and normal_form(normal) == normal
        assert [normal_form(unicodedata.normalize(form, cell)) for form in ("NFC", "NFD")] == [normal, normal]


def test_a_long_text_is_treated_as_its_parts_are():
    cells = awkward_cells(2000)
    assert normal_form("x ".join(cells) + "x") == " ".join(normal_form(" " + cell + "x")[1:] for cell in cells)
    assert normal_form("x" + "\u0301\u0316" * 10**5) == "x" + "\u0316" * 10**5 + "\u0301" * 10**5


@pytest.mark.compiled
def test_the_kernel_agrees_with_python():
    alone = list(map(chr, [*range(0x11000), *range(0x1D000, 0x1FC00), *range(0xE0000, 0xE0200), sys.maxunicode]))
    cells = alone + awkward_cells(30_000) + random_texts(500, seed=3)
    assert by_kernel(cells) == list(map(NORMAL, cells))


@pytest.mark.compiled
def test_usual_words_need_no_python():
    cells = ["Москва", "東京", "Zoë", "l\u2019été", "서울", "नमस्ते", "co\xadop", "\uff21"]
    assert by_kernel(cells, None) == ["Москва", "東京", "Zoë", "l'été", "서울", "नमस्ते", "coop", "A"]


@pytest.mark.compiled
def test_bytes_that_are_not_utf8_are_left_to_python():
    chain = _kernels.current().text.view_chain((View(0, -1, "normal", 0, lambda cell: b"?"),))
    assert chain(Strings.of([b"\xff", b"\xc3", b"\x80\x80\x80", b"\xf7\xbf\xbf\xbf"])).tolist() == [b"?"] * 4


def test_a_cell_that_would_outgrow_its_room_stays():
    assert by_kernel(["\ufdfa" * 3]) == ["\ufdfa" * 3]
