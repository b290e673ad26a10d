"""From a column of any library to Arrow's chunks, and back."""

import sys
from typing import Any

import pyarrow as pa


def _is_series(column: Any, library: str) -> bool:
    """Tell whether a column is a series of this library, without importing the library."""
    return library in sys.modules and isinstance(column, sys.modules[library].Series)


def to_arrow(column: Any) -> pa.ChunkedArray:
    if _is_series(column, "pandas"):
        try:
            column = pa.array(column)  # which copies nothing if pandas keeps it in Arrow already
        except (pa.ArrowException, UnicodeError, OverflowError) as error:
            raise ValueError(f"the series {column.name!r} has a value that is not text: {error}") from None
    elif _is_series(column, "polars"):
        return pa.chunked_array(column)
    if isinstance(column, pa.Array):
        return pa.chunked_array([column])
    if isinstance(column, pa.ChunkedArray):
        return column
    library = type(column).__module__.partition(".")[0]
    advice = {
        "dask": "With Dask, call it in map_partitions",
        "polars": "For an expression, call it in map_batches",
        "pandas": "Take one column of the frame",
    }.get(library, "For a list, use the model's predict or predict_entities")
    problem = (
        f"a column is a pyarrow array, or a series of Polars or pandas, not a {type(column).__name__} of {library}"
    )
    raise ValueError(f"{problem}. {advice}")


def check_same_rows(columns: tuple[Any, ...]) -> None:
    """Check that the columns are equally long, and that those of pandas have the same index.

    Rows are paired by position, and pandas' users expect them to be paired by index.
    """
    if len({len(column) for column in columns}) > 1:
        raise ValueError(f"the columns have {', '.join(str(len(column)) for column in columns)} rows")
    indexes = [column.index for column in columns if _is_series(column, "pandas")]
    if not all(index.equals(indexes[0]) for index in indexes[1:]):
        raise ValueError("the series have different indexes: take them from one data frame")


def like(column: Any, result: pa.ChunkedArray) -> Any:
    """Convert a result to the column's own library."""
    if _is_series(column, "pandas"):
        pandas = sys.modules["pandas"]
        return pandas.Series(pandas.arrays.ArrowExtensionArray(result), column.index, name=column.name)
    if _is_series(column, "polars"):
        return sys.modules["polars"].Series(column.name, result)
    return result.combine_chunks() if isinstance(column, pa.Array) else result
