"""Texts of every kind, and a model that finds entities in them."""

import random
import unicodedata

from fastcrf import TextCRF, read_annotations

from .paths import EXAMPLES

SENTENCE = "Zoë  met\tDr. O'Neil 👩\u200d⚕\ufe0f in 東京."
AWKWARD = [
    *"aZ9_.,'$<&",
    *" \t\n\r\x00\x1c\x85\xa0\u2003\u3000\u200b\u200c\u200d\u200e\xad\ufeff",
    *"éß²½Жاب東京のカー한ไทยำ៣",
    *"\u0301\u094d\u20e3\ufe0f\u3099\u1161\uff9e\U000e0067",
    *"👩🌱⚕❤↔🏽🇦🇹\U0010ffff\U00020000",
    *["Graz", "from Lyon", "to San Marino", "on Friday"],
]


def random_texts(count, seed, has_surrogates=True):
    draw = random.Random(seed)

    def piece():
        character = chr(draw.randrange(draw.choice([0x3000, 0x110000])))
        is_allowed = has_surrogates or unicodedata.category(character) != "Cs"
        return character if is_allowed and draw.random() < 0.2 else draw.choice(AWKWARD + ["\ud83d"] * has_surrogates)

    return ["".join(piece() for _ in range(draw.choice([0, 1, 3, 10, 40]))) for _ in range(count)]


def trips(part="train"):
    return read_annotations(EXAMPLES / f"trips-{part}.jsonl")


def trips_model(**settings):
    return TextCRF(**settings).fit(*trips()).model_


def _nested():
    pairs = [("Velm", "Graz"), ("Orin", "Linz"), ("Tasso", "Turin"), ("Velm", "Linz"), ("Orin", "Graz")] * 3
    texts = [f"at {name} College, {town} today" for name, town in pairs]
    ends = [(len(text) - len(" today"), len(town)) for text, (_, town) in zip(texts, pairs, strict=True)]
    return texts, [[(3, end, "school"), (end - length, end, "city")] for end, length in ends]


NESTED = _nested()  # texts and spans
