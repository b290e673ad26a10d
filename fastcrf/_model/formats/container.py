"""The container of a model file: named arrays and JSON fields in safetensors. See docs/model-format.md."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import safetensors
import safetensors.numpy

from ..._core.arrays import Array, fresh_array
from ..._core.contents import Contents
from ..._core.strings import encode_text

FORMAT_VERSION = 3
WIDE_TYPES = ("int32", "int64")
SUMMED = "sums of "


def _checksum(arrays: dict[str, Array]) -> int:
    """Compute the CRC-32 of each array's name, type, shape and bytes, in order of name."""
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.name} {list(array.shape)}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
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
    array = fresh_array(stored.size, way.removeprefix(SUMMED)).reshape(stored.shape)
    np.copyto(array, stored, "unsafe")
    return np.cumsum(array, out=array) if way.startswith(SUMMED) else array


def pack(contents: Contents) -> bytes:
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
    return size < 1 << 24 and data[8:9] == b"{" and b'"fastcrf_format"' in data[8 : 8 + size]


def unpack(data: bytes) -> Contents:
    _require_memory(2 * len(data))
    try:
        arrays = safetensors.numpy.load(data)
        version = int(arrays["fastcrf_format"].item())
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, OverflowError):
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
