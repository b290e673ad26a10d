"""Between Arrow's arrays and ours. Arrow itself trusts its buffers, so each is validated before anything reads it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._core.arrays import Array, bounds_of, gather_runs, locate
from .._core.errors import InputError, located
from .._core.strings import NO_STRINGS, Strings

OFFSET_TYPES = {pa.string(): np.int32, pa.large_string(): np.int64}


def row_error(problem: str, row: int) -> InputError:
    return located(InputError(problem, row), f"row {row}")


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (*OFFSET_TYPES, pa.string_view(), pa.null())


def _is_list_view(kind: pa.DataType) -> bool:
    return pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind)


def is_text_list(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return (is_list or _is_list_view(kind)) and is_text(kind.value_type)


def _validate(array: pa.Array, full: bool, first: int) -> None:
    try:
        array.validate(full=full)
    except pa.ArrowException as error:
        raise ValueError(f"the column is malformed, at or after row {first}: {error}") from None


def check_sizes(column: pa.ChunkedArray) -> None:
    """Check that a column's buffers are long enough, which takes no time."""
    for chunk, first in zip(column.chunks, bounds_of(list(map(len, column.chunks))).tolist(), strict=False):
        _validate(chunk, False, first)


def _view_numbers(array: pa.Array, dtype: type, count: int, width: int = 1) -> Array:
    """View the buffer that follows the bitmap of nulls as numbers, from the array's first element on."""
    skipped = array.offset * width * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, count * width, skipped)


def _check_rising(offsets: Array, first: int) -> Array:
    if (falls := offsets[1:] < offsets[:-1]).any():
        raise row_error("the column is malformed: its offsets fall", first + int(falls.argmax()))
    return offsets


def _as_plain_strings(cells: pa.Array, first: int) -> pa.Array:
    """Turn cells that are a dictionary, or all null, into plain strings.

    Validating each slice of a dictionary would take time in proportion to the whole.
    """
    if cells.type in OFFSET_TYPES or cells.type == pa.string_view():
        return cells
    _validate(cells, True, first)
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary.cast(pa.large_string()).take(cells.indices)
    return cells.cast(pa.large_string())


def _first_fault(cells: pa.Array) -> int:
    """Find the first cell that is not valid, by halving."""
    if len(cells) == 1:
        return 0
    half = len(cells) // 2
    try:
        cells[:half].validate(full=True)
    except pa.ArrowException:
        return _first_fault(cells[:half])
    return half + _first_fault(cells[half:])


def _view_strings(cells: pa.Array) -> Strings:
    offsets = _view_numbers(cells, OFFSET_TYPES[cells.type], len(cells) + 1).astype(np.int64)
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    if offsets[0] >= 0:  # a negative one stays, and so is found
        offsets -= offsets[0]
    return Strings(data, offsets)


def _is_plainly_valid(strings: Strings) -> bool:
    """Tell whether all the text is UTF-8, and no cell begins inside a character.

    Arrow's own check takes far longer, as it goes a cell at a time.
    """
    data, offsets = strings
    if offsets[0] or offsets[-1] != len(data) or (offsets[1:] < offsets[:-1]).any():
        return False
    if data.max(initial=0) < 0x80:
        return True
    try:
        pa.LargeStringArray.from_buffers(1, pa.py_buffer(offsets[[0, -1]]), pa.py_buffer(data)).validate(full=True)
    except pa.ArrowException:
        return False
    return not (data.take(offsets[: offsets.searchsorted(len(data))]) & 0xC0 == 0x80).any()


def _as_strings(cells: pa.Array, bounds: Array, first: int) -> Strings:
    """Validate cells, and give them as `Strings`, in which a null is empty. `bounds` has the cells of each row."""
    if not len(cells):
        return NO_STRINGS
    if cells.type in OFFSET_TYPES and not cells.null_count and _is_plainly_valid(strings := _view_strings(cells)):
        return strings
    try:
        cells.validate(full=True)
    except pa.ArrowException as error:
        row = first + locate(bounds, _first_fault(cells))[0]
        raise row_error(f"it is not valid UTF-8, or its offsets are malformed ({error})", row) from None
    return _view_strings(cells.cast(pa.large_string()).fill_null(""))


def nulls_of(array: pa.Array) -> Array:
    return array.is_null().to_numpy(zero_copy_only=False) if array.null_count else np.zeros(len(array), bool)


class TextChunk(NamedTuple):
    """A chunk holds consecutive rows of a column of texts."""

    texts: pa.Array
    first: int  # its first row's number in the column

    @classmethod
    def of(cls, chunk: pa.Array, first: int) -> "TextChunk":
        return cls(_as_plain_strings(chunk, first), first)

    def byte_bounds(self) -> Array:
        if self.texts.type in OFFSET_TYPES:
            return _check_rising(
                _view_numbers(self.texts, OFFSET_TYPES[self.texts.type], len(self.texts) + 1), self.first
            )
        return bounds_of(_view_numbers(self.texts, np.uint32, len(self.texts), 4)[::4])  # a view begins with its length

    def between(self, first: int, last: int) -> "TextChunk":
        return TextChunk(self.texts[first:last], self.first + first)

    def strings(self) -> Strings:
        return _as_strings(self.texts, np.arange(len(self.texts) + 1), self.first)


class ListChunk(NamedTuple):
    """A chunk holds consecutive rows of a column of lists of tokens."""

    cells: pa.Array
    bounds: Array  # rows + 1, int64, from 0
    first: int

    @classmethod
    def of(cls, chunk: pa.Array, is_null: Array, first: int) -> "ListChunk":
        """Make a chunk in which the rows that `is_null` marks are empty.

        Only the cells that its rows have are validated later.
        """
        if pa.types.is_fixed_size_list(chunk.type):
            offsets = (chunk.offset + np.arange(len(chunk) + 1)) * chunk.type.list_size
        elif _is_list_view(chunk.type):
            _validate(chunk, True, first)
            sizes = np.where(nulls_of(chunk), 0, chunk.sizes.to_numpy())
            return cls.of(pa.LargeListArray.from_arrays(bounds_of(sizes), chunk.flatten()), is_null, first)
        else:
            dtype = np.int64 if pa.types.is_large_list(chunk.type) else np.int32
            offsets = _check_rising(_view_numbers(chunk, dtype, len(chunk) + 1), first).astype(np.int64)
        cells = _as_plain_strings(chunk.values[offsets[0] : offsets[-1]], first)
        bounds = offsets - offsets[0]
        if np.diff(bounds)[is_null].any():
            _validate(cells, True, first)
            cells = cells.cast(pa.large_string()).take(gather_runs(bounds, np.flatnonzero(~is_null))[0])
            bounds = bounds_of(np.where(is_null, 0, np.diff(bounds)))
        return cls(cells, bounds, first)

    def between(self, first: int, last: int) -> "ListChunk":
        start, end = self.bounds[[first, last]].tolist()
        return ListChunk(self.cells[start:end], self.bounds[first : last + 1] - start, self.first + first)

    def strings(self) -> Strings:
        strings = _as_strings(self.cells, self.bounds, self.first)
        if self.cells.null_count:
            row, position = locate(self.bounds, nulls_of(self.cells).argmax())
            raise row_error(f"token {position} is null", self.first + row)
        return strings


def list_chunks(chunks: list[pa.Array], first: int) -> tuple[list[ListChunk], Array]:
    """Make a chunk of the same rows of each of several columns, and mark the rows that are null in any."""
    is_null = np.logical_or.reduce([nulls_of(chunk) for chunk in chunks])
    columns = [ListChunk.of(chunk, is_null, first) for chunk in chunks]
    for column in columns[1:]:
        if (differs := column.bounds != columns[0].bounds).any():
            raise row_error("its columns have different numbers of tokens", first + int(differs.argmax()) - 1)
    return columns, is_null


def text_array(strings: Strings) -> pa.Array:
    buffers = map(pa.py_buffer, (strings.offsets, strings.data))
    return pa.LargeStringArray.from_buffers(strings.n_strings, *buffers).cast(pa.string())


def list_array(values: pa.Array, bounds: Array, is_null: Array) -> pa.Array:
    return pa.ListArray.from_arrays(bounds.astype(np.int32), values, mask=pa.array(is_null) if is_null.any() else None)
