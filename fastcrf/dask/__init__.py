"""Training and tagging on a Dask cluster. It needs the extra `dask`."""

from .._core.extras import needs_extra as _needs_extra

with _needs_extra("dask", '"dask[distributed]"'):
    import distributed as _  # noqa: F401

from ._crf import DaskCRF
from ._files import read_conll
from ._predict import predict
from ._text_crf import DaskTextCRF
from ._workers import local_cluster

__all__ = ["DaskCRF", "DaskTextCRF", "local_cluster", "predict", "read_conll"]
