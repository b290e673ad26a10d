"""Expands the templates of CRF++ or Wapiti as strings, in Python. That is slow, but takes any template."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, owners_of
from ..._core.strings import Strings
from ..._kernels.contract.text import EDGE, STATE, ChainFactor, Tokens
from ..templates.macro_syntax import Macro, MacroTemplate

FactorTemplates = dict[ChainFactor, list[MacroTemplate]]


class Expanded(NamedTuple):
    expansions: Strings
    places: Array  # tokens x templates: the number of an expansion, or -1 for the step into a first token


def expand_as_text(tokens: Tokens, parsed: FactorTemplates, padding: list[bytes]) -> dict[ChainFactor, Expanded]:
    reach = len(padding) // 2
    owners = owners_of(tokens.bounds)
    starts = tokens.bounds[owners]  # of each token's sequence
    ends = tokens.bounds[owners + 1]
    n_tokens = len(owners)

    @cache
    def column_of(column: int, transform: Any) -> Array:
        cells = tokens.columns[column].tolist() + padding
        return np.array(list(map(cache(transform), cells)) if transform else cells, object)

    @cache
    def values_of(macro: Macro) -> list[bytes]:
        fixed_origin = ends if macro.row < 0 else starts - 1
        origin = fixed_origin if macro.is_absolute else np.arange(n_tokens)
        at = origin + macro.row
        in_padding = np.where(at < starts, at - starts, at - ends).clip(-reach, reach - 1) + reach + n_tokens
        places = np.where((starts <= at) & (at < ends), at, in_padding)
        return column_of(macro.column, macro.transform)[places].tolist()

    def expand(factor: ChainFactor) -> Expanded:
        expansions: list[bytes] = []
        for template in parsed[factor]:
            values = zip(*map(values_of, template.macros), strict=True) if template.macros else [()] * n_tokens
            expansions += map(template.form.__mod__, values)
        places = np.arange(len(expansions)).reshape(len(parsed[factor]), n_tokens).T.copy()
        if factor is EDGE:
            places[starts] = -1
        return Expanded(Strings.of(expansions), places)

    return {factor: expand(factor) for factor in parsed if factor is STATE or parsed[factor]}
