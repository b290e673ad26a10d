"""Opens a model file of any kind."""

import os
from pathlib import Path
from typing import Any

from . import _formats, _model, _storage
from ._model import Model


def from_bytes(data: bytes, where: object) -> Model | Any:
    with _storage.reading(where):
        if foreign := _formats.read_foreign(data):
            return Model(foreign)
        contents = _storage.unpack(data)
        if contents.fields["model"] == "graph":
            from .graph._model import from_contents

            return from_contents(contents)
        return Model(*_model.from_contents(contents))


def load(path: str | os.PathLike[str]) -> Model | Any:
    """Opens a model of fastcrf, CRFsuite or Wapiti, or a text model of CRF++. Any other file raises ValueError.

    The result is a `Model`, or a `fastcrf.graph.GraphModel` if one of those saved the file.
    """
    return from_bytes(Path(path).read_bytes(), path)


def load_chain(path: str | os.PathLike[str]) -> Model:
    if not isinstance(model := load(path), Model):
        raise ValueError(f"{path} is a model of graphs, not of sequences: open it in Python, with fastcrf.load")
    return model
