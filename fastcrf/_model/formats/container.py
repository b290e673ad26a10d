"""The container of a model file: named arrays and JSON fields in safetensors. See docs/model-format.md."""

import io
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, fresh_array
from ..._core.contents import Contents
from ..._core.strings import encode_text

FORMAT_VERSION = 3
WIDE_TYPES = ("int32", "int64")
SUMMED = "sums of "
MAX_HEADER = 1 << 24  # bytes
MAX_AXES = 64  # NumPy refuses more
TYPES = {"BOOL": "?"} | {  # by their names in safetensors
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (1, 2, 4, 8) if (kind, size) != ("F", 1)
}


def _checksum(arrays: dict[str, Array]) -> int:
    """Compute the CRC-32 of each array's name, type, shape and bytes, in order of name."""
    crc32 = _kernels.current().text.crc32
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = crc32(f"{name} {array.dtype.name} {list(array.shape)}".encode(), checksum)
        checksum = crc32(array.reshape(-1).view(np.uint8), checksum)
    return checksum


def _require_memory(n_bytes: int) -> None:
    """Raise MemoryError unless so much memory is to be had, since safetensors would abort.

    The test is cheap, because untouched pages cost nothing.
    """
    np.empty(n_bytes + (1 << 20), np.uint8)


def _narrowed(array: Array) -> tuple[Array, str] | None:
    """Store integers in the fewest bytes, and say how to widen them. Return None for an array that stays as it is.

    Most of the time to load goes by the file's size.
    """
    if array.dtype.name not in WIDE_TYPES or not array.size or array.min() < 0:
        return None
    are_offsets = array.ndim == 1 and bool((array[1:] >= array[:-1]).all())
    stored = np.diff(array, prepend=0) if are_offsets else array
    way = SUMMED + array.dtype.name if are_offsets else array.dtype.name
    return stored.astype(np.min_scalar_type(stored.max())), way


def _widened(stored: Array, way: str) -> Array:
    if way.removeprefix(SUMMED) not in WIDE_TYPES or stored.dtype.kind != "u":
        raise ValueError("an array is stored in an unknown way")
    wide = np.dtype(way.removeprefix(SUMMED))
    if way.startswith(SUMMED):
        if stored.ndim != 1:
            raise ValueError("an array is stored in an unknown way")
        return _kernels.current().text.running_sums(stored).astype(wide, copy=False)
    if stored.itemsize == wide.itemsize:
        return stored.view(wide)
    array = fresh_array(stored.size, wide).reshape(stored.shape)
    np.copyto(array, stored, "unsafe")
    return array


def pack(contents: Contents) -> bytes:
    import safetensors.numpy

    arrays = {name: np.ascontiguousarray(array) for name, array in contents.arrays.items()}
    narrow = {name: found for name, array in arrays.items() if (found := _narrowed(array))}
    arrays |= {name: stored for name, (stored, _) in narrow.items()}
    ways = {name: way for name, (_, way) in narrow.items()}
    # Escapes would not do: JSON reads two lone surrogates in a row as one character.
    fields = json.dumps(contents.fields | {"narrowed": ways}, sort_keys=True, ensure_ascii=False)
    arrays["fields"] = np.frombuffer(encode_text(fields), np.uint8)
    arrays["fastcrf_format"] = np.array([FORMAT_VERSION], np.uint32)
    arrays["checksum"] = np.array([_checksum(arrays)], np.uint32)
    _require_memory(3 * sum(array.nbytes for array in arrays.values()))
    return safetensors.numpy.save(arrays)


def begins_as_container(data: bytes) -> bool:
    """Tell whether some bytes are the beginning of one of our files, which name their format in their header."""
    size = int.from_bytes(data[:8], "little")
    return size < MAX_HEADER and data[8:9] == b"{" and b'"fastcrf_format"' in data[8 : 8 + size]


def _whole_numbers(given: Any) -> list[int]:
    if type(given) is not list or not all(type(each) is int and each >= 0 for each in given):
        raise ValueError("not a list of sizes")
    return given


def _read_arrays(file: BinaryIO) -> dict[str, Array]:
    """Read a whole file of safetensors, each array straight into its own memory.

    The library would copy every byte twice more. No array is made until it is known to lie within the file.
    """
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    header_size = int.from_bytes(file.read(8), "little")
    if header_size >= min(MAX_HEADER, file_size):
        raise ValueError("the header is too long")
    header = json.loads(file.read(header_size).decode())
    header.pop("__metadata__", None)
    data_size = file_size - 8 - header_size
    arrays = {}
    at = 0
    for (start, end), name in sorted((_whole_numbers(entry["data_offsets"]), name) for name, entry in header.items()):
        dtype, shape = np.dtype(TYPES[header[name]["dtype"]]), _whole_numbers(header[name]["shape"][:MAX_AXES])
        if start != at or end > data_size or end - start != math.prod(shape) * dtype.itemsize:
            raise ValueError("an array is out of place")
        data = fresh_array(end - start, np.uint8)
        if file.readinto(data) != len(data):  # type: ignore[attr-defined]
            raise ValueError("the file has shrunk")
        arrays[name] = data.view(dtype).reshape(header[name]["shape"])
        at = end
    if at != data_size:
        raise ValueError("the arrays do not fill the file")
    return arrays


def unpack(data: bytes) -> Contents:
    return read(io.BytesIO(data))


def read(file: BinaryIO) -> Contents:
    """Read and check the whole of a file that can seek."""
    try:
        arrays = _read_arrays(file)
        version = int(arrays["fastcrf_format"].item())
    except (KeyError, ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        raise ValueError(
            "it is not a fastcrf model, nor one of CRFsuite, CRF++ or Wapiti, or it was cut short or altered"
        ) from None
    if version > FORMAT_VERSION:
        raise ValueError(
            f"it has format version {version}, and this fastcrf reads up to {FORMAT_VERSION}: upgrade fastcrf"
        )
    stored_checksum = arrays.pop("checksum", np.zeros(0))
    if stored_checksum.tolist() != [_checksum(arrays)]:
        raise ValueError("its checksum does not match, so it was altered or damaged")
    fields = json.loads(arrays.pop("fields").tobytes())
    ways = fields.pop("narrowed", {})
    return Contents(fields, arrays | {name: _widened(arrays[name], way) for name, way in ways.items()})


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Turn the errors that a bad file causes into a ValueError that names the file, as `where`."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {where}: {error}") from None
    except (KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"cannot load {where}: a field is missing or malformed ({error})") from None
