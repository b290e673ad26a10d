"""The templates for raw tokens when the user gives none. They assume no language and no script."""

from .templates import Templates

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

_OTHER_COLUMN = [
    *(f"{{0}}[{offset}]" for offset in range(-2, 3)),
    *(f"{{0}}[{offset}] & {{0}}[{offset + 1}]" for offset in range(-2, 2)),
    "{0}[-1] & {0}[0] & {0}[1]",
]


def default_templates(n_columns: int) -> Templates:
    names = ["word", *(f"column{number}" for number in range(1, n_columns))]
    other = _OTHER_COLUMN if n_columns <= 32 else ["{0}[0]"]
    return Templates([*_WORD, *(template.format(name) for name in names[1:] for template in other)], names)
