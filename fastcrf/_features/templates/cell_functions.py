"""The functions that templates may apply to a cell. These definitions are the standard for the compiled ones."""

import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby

from ..._core.patterns import TimedRegex
from ..._kernels.contract.characters import in_normal_form, normal_cell
from ..._kernels.contract.sentences import FACTS
from .lexicons import LexiconEntries

MAX_AFFIX = 1000


def _shape_of(character: str) -> str:
    if character.isupper() or character.istitle():
        return "X"
    return "x" if character.islower() else "d" if character.isdigit() else "a" if character.isalpha() else character


def shape(cell: str) -> str:
    """Replace each character by its class, and cut runs to two: McDonald's-2024 becomes XxXxx'x-dd."""
    return "".join(kind * min(len(list(run)), 2) for kind, run in groupby(map(_shape_of, cell)))


def unaccented(cell: str) -> str:
    """Strip a cell's accents, as BERT's uncased models do."""
    return "".join(each for each in unicodedata.normalize("NFD", cell) if unicodedata.category(each) != "Mn")


# What a pretrained model's tokenizer may do to a word, beside `lower`, and our own normal form.
# No template can name these.
OF_TOKENIZERS: dict[str, Callable[[str], str]] = {
    "unaccented": unaccented,
    "nfc": partial(in_normal_form, partial(unicodedata.normalize, "NFC")),
    "nfkc": partial(in_normal_form, partial(unicodedata.normalize, "NFKC")),
    "normal": normal_cell,
}
PLAIN: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "shape": shape,
    "length": lambda cell: str(len(cell)),
    "is_upper": lambda cell: str(cell.isupper()),
    "is_title": lambda cell: str(cell.istitle()),
    "is_digit": lambda cell: str(cell.isdigit()),
}
NAMES = (*PLAIN, *FACTS, "prefix", "suffix", "match", "member", "lookup", "phrase", "vector")
OTHERWISE = {"member": "False", "lookup": ""}  # the value of a cell that is not in the lexicon


def bind(name: str, arguments: list[object], lexicons: Mapping[str, LexiconEntries]) -> Callable[[str], str]:
    """Make the named function of a cell, with the arguments that follow the cell checked and fixed."""
    match name, arguments:
        case _, [] if name in PLAIN:
            return PLAIN[name]
        case "prefix" | "suffix", [int(size)] if 1 <= size <= MAX_AFFIX:
            part = slice(size) if name == "prefix" else slice(-size, None)
            return lambda cell: cell[part]
        case "match", [str(pattern)]:
            search = TimedRegex(pattern).search
            return lambda cell: str(search(cell) is not None)
        case "member" | "lookup" | "phrase", [str(title)] if title not in lexicons:
            raise ValueError(f"there is no lexicon named {title!r}")
        case "member", [str(title)]:
            entries = lexicons[title]
            return lambda cell: str(cell in entries)
        case "lookup", [str(title)]:
            if not isinstance(mapping := lexicons[title], dict):
                raise ValueError(f"lookup needs a mapping to strings, and {title!r} is only a list")
            return lambda cell: mapping.get(cell, OTHERWISE[name])
        case ("phrase" | "vector", [str()]) | ("space" | "sentence_case", []):
            return str  # they are no functions of one cell: see program.py
    if name not in NAMES:
        raise ValueError(f"there is no function {name!r}; there are {', '.join(NAMES)}")
    size_text = f"a cell and a length from 1 to {MAX_AFFIX}"
    takes = {"prefix": size_text, "suffix": size_text, "match": "a cell and a pattern"} | dict.fromkeys(
        (*PLAIN, *FACTS), "one cell"
    )
    raise ValueError(f"{name} takes {takes.get(name, 'a cell and a name')}")
