"""fastcrf train --scheduler"""

from typing import Any

from distributed import Client, KilledWorker

from .._model import Source
from ..dask import DaskCRF, _files


def fit_file(
    crf: DaskCRF, scheduler: str, path: str, encoding: str, source: Source, scheme: str | None, validation: Any
) -> None:
    """With a scheme, the labels are rewritten in it."""
    options = _files.Options(list(source.columns), source.label, encoding, scheme)
    with Client(scheduler) as client:
        try:
            crf.fit(_files.read_files(path, options, None), client=client, validation=validation)
        except KilledWorker:
            raise OSError("workers keep dying on one task, most likely for want of memory") from None
