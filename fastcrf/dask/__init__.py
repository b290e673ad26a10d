"""Training and tagging on a Dask cluster. It needs the extra `dask`."""

try:
    import distributed as _  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError('fastcrf.dask needs Dask: pip install "dask[distributed]"') from error

from ._crf import DaskCRF
from ._files import read_conll
from ._predict import predict

__all__ = ["DaskCRF", "predict", "read_conll"]
