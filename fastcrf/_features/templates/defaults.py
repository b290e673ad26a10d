"""The templates for raw tokens when the user gives none. They assume no language and no script."""

from collections.abc import Iterable, Mapping

from ..vectors import Vectors

_WORD = [
    "bias",
    "word[0]",
    *(f"lower(word[{offset}])" for offset in range(-2, 3)),
    *(f"shape(word[{offset}])" for offset in range(-1, 2)),
    *(f"suffix(lower(word[0]), {size})" for size in range(1, 5)),
    *(f"prefix(lower(word[0]), {size})" for size in range(1, 4)),
    *(f"suffix(lower(word[{offset}]), 3)" for offset in (-1, 1)),
    "lower(word[-1]) & lower(word[0])",
    "lower(word[0]) & lower(word[1])",
]

# What `TextCRF` adds.
FOR_TEXTS = (
    *(f"shape(word[{offset}])" for offset in (-2, 2)),
    "shape(word[-1]) & shape(word[0]) & shape(word[1])",
    "lower(word[-1]) & shape(word[0])",
    "shape(word[0]) & lower(word[1])",
    *(f"prefix(lower(word[0]), {size})" for size in (4, 5)),
    "suffix(lower(word[0]), 5)",
    "length(word[0]) & shape(word[0])",
    *(f"space(word[{offset}])" for offset in (0, 1)),
    "space(word[0]) & shape(word[0])",
    "sentence_case(word[0]) & shape(word[0])",
)

_OTHER_COLUMN = [
    *(f"{{0}}[{offset}]" for offset in range(-2, 3)),
    *(f"{{0}}[{offset}] & {{0}}[{offset + 1}]" for offset in range(-2, 2)),
    "{0}[-1] & {0}[0] & {0}[1]",
]

_LEXICON = [*(f"phrase(word[{offset}], {{!r}})" for offset in range(-1, 2)), "phrase(lower(word[0]), {!r})"]


def _vector_templates(title: str, vectors: Vectors) -> list[str]:
    around = [f"word[{offset}]" for offset in range(-1, 2)]
    cells = [*around, "lower(word[0])"] if vectors._has_capitals else [f"lower({cell})" for cell in around]
    return [f"vector({cell}, {title!r})" for cell in cells]


def default_names(n_columns: int) -> list[str]:
    return ["word", *(f"column{number}" for number in range(1, n_columns))]


def default_texts(n_columns: int, lexicons: Iterable[str], vectors: Mapping[str, Vectors]) -> list[str]:
    other = _OTHER_COLUMN if n_columns <= 32 else ["{0}[0]"]
    return [
        *_WORD,
        *(template.format(name) for name in default_names(n_columns)[1:] for template in other),
        *(template.format(title) for title in lexicons for template in _LEXICON),
        *(template for title, table in vectors.items() for template in _vector_templates(title, table)),
    ]


def begin_with_default(texts: tuple[str, ...]) -> bool:
    return list(texts[: len(_WORD)]) == _WORD
