"""fastcrf train --scheduler"""

from typing import Any

from distributed import Client, KilledWorker

from ..dask import DaskCRF, _files
from .sources.tokens import ColumnSource


def fit_file(crf: DaskCRF, scheduler: str, data: ColumnSource, validation: Any) -> DaskCRF:
    """Train on a column file whose columns are chosen, and which the cluster's workers read for themselves."""
    options = _files.ReadOptions(data.fields, data.label, data.options.table, data.purpose, data.options.scheme)
    with Client(scheduler) as client:
        try:
            return crf.fit(_files.read_files(data.path, options, None), client=client, validation=validation)
        except KilledWorker:
            raise OSError("workers keep dying on one task, most likely for want of memory") from None
