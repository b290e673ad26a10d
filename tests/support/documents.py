"""Seeded documents whose names are invented, and models of them."""

import pickle
import random
import re
from functools import cache

from fastcrf import TextCRF

from .synthetic import fitted_on_the_fastest

# Only these sentences tell a person from a town. A school has a town inside it.
CLEAR = {
    "PER": ["We thanked mister [PER {}] warmly.", "Then doctor [PER {}] spoke."],
    "LOC": ["We drove to [LOC {}] today.", "It rains in [LOC {}] often."],
}
VAGUE = ["They like [{kind} {}] greatly.", "Nobody forgets [{kind} {}] quickly."]
SCHOOLS = ["She joined [ORG {} College, [LOC {}]] early.", "He left [ORG [LOC {}] Academy] later."]
FILLERS = ["Nothing else happened.", "Prices rose again.", "Was that wise?"]


def marked(*texts):
    """Read texts such as "[ORG [LOC Graz] Academy]" into texts and their spans. The label ? is None."""
    plain, rows = [], []
    for source in texts:
        text, opened, spans = "", [], []
        for piece in re.split(r"(\[\S+ |\])", source):
            if piece.startswith("["):
                opened.append((len(text), piece[1:-1]))
            elif piece == "]":
                start, label = opened.pop()
                spans.append((start, len(text), None if label == "?" else label))
            else:
                text += piece
        plain.append(text)
        rows.append(sorted(spans, key=lambda span: (span[0], -span[1])))
    return plain, rows


def invented(draw):
    return "".join(draw.choice("bdfgklmnprstvz") + draw.choice("aeiouéö") for _ in range(3)).title()


def lookalike(draw):
    """No prefix or suffix tells one of these from another."""
    return f"Marle{invented(draw).lower()}vanto"


def documents(count, seed, is_nested=False, noise=0.0, new_name=invented):
    """Each name is clear in one sentence and vague in another. With `noise`, a mention may have the other label."""
    draw, texts = random.Random(seed), []
    for _ in range(count):
        sentences = [draw.choice(FILLERS)]
        for kind in draw.choices(list(CLEAR), k=2):
            name = new_name(draw) + (f" {new_name(draw)}" if draw.random() < 0.3 else "")
            sentences += [draw.choice(CLEAR[kind]).format(name), draw.choice(VAGUE).format(name, kind=kind)]
        if is_nested:
            sentences.append(draw.choice(SCHOOLS).format(new_name(draw), new_name(draw)))
        draw.shuffle(sentences)
        text = "".join(sentence + draw.choice([" ", " ", " ", "\n\n"]) for sentence in sentences).strip()
        other = {"PER": "LOC", "LOC": "PER"}
        texts.append(
            re.sub("PER|LOC", lambda kind, other=other: other[kind[0]] if draw.random() < noise else kind[0], text)
        )
    return marked(*texts)


@cache
def _pickled(is_nested, **settings):
    data = documents(40, 0, is_nested, noise=0.1)
    return pickle.dumps(fitted_on_the_fastest(lambda: TextCRF(n_jobs=1, **settings).fit(*data).model_))


def document_model(is_nested=False, **settings):
    """A model that is seldom sure, opened on the present backend. Each is trained once."""
    return pickle.loads(_pickled(is_nested, **settings))


def places(rows):
    return [[entity[:3] for entity in row] for row in rows]


def found(model, text, **options):
    return [(entity.text, entity.label) for entity in model.extract(text, **options)]
