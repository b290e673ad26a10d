"""The textbook CRF: three functions of (previous label, label, sentence, position), with one weight each."""

import fastcrf


def question_starts_with_verb(y_prev: str | None, y: str, x: list[str], i: int) -> float:
    return i == 0 and x[-1] == "?" and y == "VERB"


def ly_word_is_adverb(y_prev: str | None, y: str, x: list[str], i: int) -> float:
    return x[i].endswith("ly") and y == "ADV"


def noun_follows_adjective(y_prev: str | None, y: str, x: list[str], i: int) -> float:
    return y_prev == "ADJ" and y == "NOUN"


MODEL_LABELLED = [
    ("Is fresh bread really cheap ?", "VERB ADJ NOUN ADV ADJ PUNCT"),
    ("Do old clocks tick loudly ?", "VERB ADJ NOUN VERB ADV PUNCT"),
    ("Can small boats turn quickly ?", "VERB ADJ NOUN VERB ADV PUNCT"),
    ("Heavy rain fell steadily .", "ADJ NOUN VERB ADV PUNCT"),
    ("Friendly dogs rarely bite .", "ADJ NOUN ADV VERB PUNCT"),
]
X, y = ([text.split() for text in texts] for texts in zip(*MODEL_LABELLED, strict=True))

functions = [question_starts_with_verb, ly_word_is_adverb, noun_follows_adjective]
crf = fastcrf.FunctionCRF({function.__name__: function for function in functions}, c2=0.1).fit(X, y)
for name, weight in crf.weights_.items():
    print(f"{weight:+.2f}  {name}")
