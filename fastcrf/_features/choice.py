"""Which encoder serves some data, or a model file."""

import reprlib
from collections.abc import Mapping, Set
from numbers import Real
from typing import Any

import numpy as np

from .._kernels import inputs
from .._kernels.arrays import Texts
from .attribute_encoder import AttributeEncoder
from .defaults import default_templates
from .encoders import NO_IDS, Encoder
from .macro_encoder import MacroEncoder
from .macros import MacroTemplates
from .matrix_encoder import MatrixEncoder
from .template_encoder import TemplateEncoder
from .templates import MAX_COLUMNS, Templates

ENCODERS: dict[str, type[Encoder]] = {
    each.kind: each for each in (AttributeEncoder, TemplateEncoder, MacroEncoder, MatrixEncoder)
}


def new_encoder(features: Templates | str | None, sequence: Any, number: int) -> Encoder:
    """An empty encoder for the data's first sequence that has tokens: a matrix, or a list."""
    if inputs.is_matrix(sequence):
        if features is not None:
            raise ValueError(f"{inputs.place(number)} is a numeric matrix, which needs features=None")
        return MatrixEncoder(sequence.shape[1], NO_IDS)
    token = sequence[0]
    n_columns = len(token) if isinstance(token, tuple | list) else 1
    if isinstance(features, Templates):
        if not isinstance(token, str | tuple | list):
            raise inputs.wrong_token(token, len(features.names), number, 0)
        if isinstance(features, MacroTemplates):
            return MacroEncoder(features, n_columns)
        return TemplateEncoder(features, n_columns)
    if features == "attributes" or isinstance(token, Mapping | Set):
        return AttributeEncoder(Texts.of([]), {})
    is_row = isinstance(token, list | tuple | np.ndarray) and inputs.is_iterable(token)
    if is_row and len(token) and isinstance(token[0], Real):
        return MatrixEncoder(len(token), NO_IDS)
    if isinstance(token, list):
        raise ValueError(
            f"{inputs.place(number, 0)} is a list, which could be attributes or raw columns. Pass "
            'features="attributes" for the first, and features=Templates(...) or tuples for the second'
        )
    if not isinstance(token, str | tuple) or not 0 < n_columns <= MAX_COLUMNS:
        raise ValueError(
            f"{inputs.place(number, 0)} is {reprlib.repr(token)}, but a token is a str, a tuple of up to "
            f"{MAX_COLUMNS} str, or a dict. {inputs.SHAPE_HINT}"
        )
    return TemplateEncoder(default_templates(n_columns), n_columns)
