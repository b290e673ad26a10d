"""Makes the encoder that suits some data."""

import reprlib
from collections.abc import Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from ..._core.arrays import NO_IDS
from ..._core.checks import is_iterable, is_matrix
from ..._core.errors import X_SHAPE, sequence_error
from ..._core.limits import MAX_COLUMNS
from ..._kernels.contract import inputs
from ..templates.templates import MacroTemplates, Templates
from .attributes import AttributeEncoder
from .encoder import ColumnEncoder, Encoder
from .macros import MacroEncoder
from .matrices import MatrixEncoder
from .templates import TemplateEncoder


def column_encoder(templates: Templates | None, n_columns: int) -> ColumnEncoder:
    """Make an empty encoder of raw tokens, with the default templates unless there are others."""
    if isinstance(templates, MacroTemplates):
        return MacroEncoder(templates, n_columns)
    return TemplateEncoder(templates or Templates.default(n_columns), n_columns)


def new_encoder(features: Templates | str | None, sequence: Any, number: int) -> Encoder:
    """Make an empty encoder that suits the data's first sequence with tokens, which is a matrix or a list."""
    if is_matrix(sequence):
        if features is not None:
            raise sequence_error(number, "is a numeric matrix, which needs features=None")
        return MatrixEncoder(sequence.shape[1], NO_IDS)
    token = sequence[0]
    n_columns = len(token) if isinstance(token, tuple | list) else 1
    if isinstance(features, Templates):
        if not isinstance(token, str | tuple | list):
            raise inputs.wrong_token(token, len(features.names), number, 0)
        return column_encoder(features, n_columns)
    if features == "attributes" or isinstance(token, Mapping | Set):
        return AttributeEncoder()
    is_row = isinstance(token, list | tuple | np.ndarray) and is_iterable(token)
    if is_row and len(token) and isinstance(token[0], Real):
        return MatrixEncoder(len(token), NO_IDS)
    if isinstance(token, list):
        advice = 'Pass features="attributes" for the first, and features=Templates(...) or tuples for the second'
        raise sequence_error(number, f"is a list, which could be attributes or raw columns. {advice}", 0)
    if not isinstance(token, str | tuple) or not 0 < n_columns <= MAX_COLUMNS:
        rule = f"a token is a str, a tuple of up to {MAX_COLUMNS} str, or a dict"
        raise sequence_error(number, f"is {reprlib.repr(token)}, but {rule}. {X_SHAPE}", 0)
    return column_encoder(None, n_columns)
