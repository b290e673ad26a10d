"""Opens a model file of any kind."""

import os
from typing import Any

from ._model import Model, Pipeline
from ._model.formats import container

START_BYTES = 1 << 20  # that tell a file's format


def from_bytes(data: bytes, where: object) -> Model | Any:
    with container.reading(where):
        if not container.begins_as_container(data):
            from ._model.formats.foreign import read_foreign

            if foreign := read_foreign(data):
                return Model(Pipeline(foreign))
        contents = container.unpack(data)
        if contents.fields["model"] == "graph":
            from .graph._model import from_contents

            return from_contents(contents)
        return Model(Pipeline.from_contents(contents))


def load(path: str | os.PathLike[str]) -> Model | Any:
    """Open a model of fastcrf, CRFsuite or Wapiti, or a text model of CRF++.

    Parameters
    ----------
    path : path
        The file. Its contents tell its format, whatever its name.

    Returns
    -------
    model : Model or fastcrf.graph.GraphModel
        The latter only if one of those saved the file.

    Raises
    ------
    ValueError
        For any other file, or one that is damaged.
    OSError
        If the file cannot be read.

    Examples
    --------
    >>> import fastcrf
    >>> fastcrf.CRF().fit([["Ana", "sings"]], [["NAME", "VERB"]]).model_.save("tagger.crf")
    >>> fastcrf.load("tagger.crf").tag(["Ana", "sings"])
    ['NAME', 'VERB']
    """
    with open(os.fspath(path), "rb") as file:
        return from_bytes(file.read(), path)


def load_chain(path: str | os.PathLike[str]) -> Model:
    model = load(path)
    if not isinstance(model, Model):
        raise ValueError(f"{path} is a model of graphs, not of sequences: open it in Python, with fastcrf.load")
    return model


def begins_as_model(path: str) -> bool:
    """Tell whether a file is a model, even a damaged one, without loading it."""
    from ._model.formats.foreign import begins_as_foreign

    with open(path, "rb") as file:
        start = file.read(START_BYTES)
    return container.begins_as_container(start) or begins_as_foreign(start)
