"""fastcrf train --scheduler"""

from typing import Any

from distributed import Client, KilledWorker

from .._data.columns.token_file import Field
from .._data.labelled import LabelledFile
from ..dask import DaskCRF, _files


def fit_file(
    crf: DaskCRF, scheduler: str, data: LabelledFile, fields: list[Field], label: Field, validation: Any
) -> None:
    options = _files.ReadOptions(fields, label, data.options, data.scheme, data.may_split)
    with Client(scheduler) as client:
        try:
            crf.fit(_files.read_files(data.path, options, None), client=client, validation=validation)
        except KilledWorker:
            raise OSError("workers keep dying on one task, most likely for want of memory") from None
