"""Tokenizers with random joins and cuts, and words that reach them."""

from fastcrf import Tokenizer
from fastcrf._kernels.contract.cutting import NEIGHBOURS, Cuts, Cutting, Joins

from .texts import AWKWARD

PIECES = [*"aAsU1é은Ж..--'\u2019@:/\u2014\"", "e\u0301", "www.", "http://", "n't", "1234", "\uff21", "\u02bc", "\ufb01"]


def learnt(rules=(), known=(), **cuts):
    return Tokenizer._of(Cutting("words", joins=Joins(rules, known), cuts=Cuts(**cuts)))


def cut(tokenizer, text):
    return [text[start:end] for start, end in tokenizer.offsets(text)]


def random_word(draw, most):
    return "".join(draw.choice(PIECES if draw.random() < 0.85 else AWKWARD[:-4]) for _ in range(draw.randint(1, most)))


def random_tokenizer(draw):
    def some(make, counts=(0, 0, 3, 30)):
        return tuple(make() for _ in range(draw.choice(counts)))

    def affix():
        return draw.choice(["", "'"]) + random_word(draw, 2)

    rules = some(lambda: draw.choice(NEIGHBOURS) + draw.choice(".-'@:") + draw.choice(NEIGHBOURS), (0, 30))
    rules += some(lambda: draw.choice(["..", "--", "initials", "acronyms", "urls"]))
    return learnt(
        rules,
        some(lambda: random_word(draw, 3)),
        pairs=some(lambda: "".join(draw.choices("aA0가Ж.'", k=2)), (0, 0, 3)),
        prefixes=some(affix),
        suffixes=some(affix),
        name_suffixes=some(affix),
        words=some(lambda: f"{random_word(draw, 2)} {random_word(draw, 1)}"),
    )
