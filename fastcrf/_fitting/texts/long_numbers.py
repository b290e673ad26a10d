"""Finds the tokens of long numbers, such as those of cards and telephones, whose digits no model should keep."""

import re

import numpy as np

from ..._core.arrays import Array
from ..._kernels.contract.characters import normal_cell
from ..._kernels.contract.cutting import MOST_DIGITS
from ..._kernels.contract.text import Hiding, Tokens
from .copies import DistinctWords

_NO_DIGIT = re.compile(r"[^\d\s./()-]")
_DIGIT = re.compile(r"\d")


def _count_digits(word: str) -> tuple[int, int, int, bool]:
    """Count the digits of a word's first run, its last and its longest, and tell whether the word is one run."""
    if word.isalpha() and word.isascii():
        return 0, 0, 0, False
    runs = [len(_DIGIT.findall(run)) for run in _NO_DIGIT.split(normal_cell(word))]
    return runs[0], runs[-1], max(runs), len(runs) == 1


def hide_long_numbers(tokens: Tokens) -> Array:
    """Give each token's `Hiding`. A run of digits goes on across ./()-, and from token to token within a text."""
    distinct = DistinctWords(tokens.columns[0])
    by_word = np.array(list(map(_count_digits, distinct.words)), np.int32).reshape(-1, 4)
    first, last, longest, is_one_run = by_word[distinct.ids].T
    # Each token has two halves, with its first run and its last. A run of halves ends inside any other word.
    digits = np.stack([first, last * (1 - is_one_run)], axis=1).ravel()
    begins = np.stack([np.zeros_like(first), 1 - is_one_run], axis=1).ravel()
    starts = tokens.whole_texts().bounds
    begins[2 * starts[starts < len(first)]] = 1
    runs = np.cumsum(begins)
    is_long = (np.bincount(runs, digits)[runs] > MOST_DIGITS) & (digits > 0)
    return (is_long.reshape(-1, 2).any(axis=1) | (longest > MOST_DIGITS)) * np.uint8(Hiding.DIGITS)
