"""CQDB, the string table of a CRFsuite model. It leads from an id to its string, and from a string to its id.

Its parts are, in order:

- a header;
- a directory, with the offset and the number of slots of each of 256 hash tables;
- a record for each string: its id, its length with a final NUL, and those bytes;
- the hash tables' slots, each a hash and a record's offset;
- an index, with the offset of each id's record.

All numbers are uint32, and none is aligned. fastcrf reads by the index alone, and writes the hash tables for CRFsuite.
"""

import struct
from typing import Any

import numpy as np

from ..._core.arrays import Array, bounds_of
from ..._core.strings import Strings

MAGIC = b"CQDB"
HEADER = struct.Struct("<4s5I")  # magic, size, flags, byte-order mark, number of strings, offset of the index
BYTE_ORDER = 0x62445371
N_TABLES = 256
RECORDS_AT = HEADER.size + 8 * N_TABLES
RECORD_HEAD = 8  # bytes before a record's string: its id and its length

# The hash is Bob Jenkins' lookup3. It adds each chunk of bytes to a state of three words, which it mixes in between.
HASH_CHUNK = 12
HASH_SEED = 0xDEADBEEF
MIX_ROTATIONS = (4, 6, 8, 16, 19, 4)
FINAL_ROTATIONS = (14, 11, 25, 16, 4, 14, 24)


def _words_at(data: Any) -> Array:
    """View the uint32 that begins at each byte."""
    return np.ndarray(max(len(data) - 3, 0), "<u4", data, strides=(1,))


def unpack(data: memoryview, count: int) -> Strings:
    """Read the `count` strings of the table that `data` begins with."""
    magic, size, _, byte_order, n_ids, index_at = HEADER.unpack(data[: HEADER.size].tobytes().ljust(HEADER.size))
    index_end = index_at + 4 * count
    if (magic, byte_order, n_ids) != (MAGIC, BYTE_ORDER, count) or not index_end <= size <= len(data):
        raise ValueError("a string table is damaged")
    words = _words_at(data[:size])
    text = np.frombuffer(data[:size], np.uint8)
    records = words[index_at:index_end:4].astype(np.int64)
    if count and records.max() + RECORD_HEAD > size:
        raise ValueError("a string lies outside its table")
    starts = records + RECORD_HEAD
    ends = starts + words[records + 4]  # after the NUL
    # Records follow one another, so together they are no longer than the table.
    if (ends > np.append(records[1:], size)).any() or (ends == starts).any():
        raise ValueError("a string lies outside its record")
    if (words[records] != np.arange(count)).any() or text[ends - 1].any():
        raise ValueError("a string's record is damaged")
    # Cut at both ends of each string, the text is strings and the gaps between them, by turns.
    cuts = np.stack([starts, ends - 1], axis=1).ravel()
    return Strings(text, cuts).take(2 * np.arange(count))


def _copy_strings(strings: Strings, target: Array, starts: Array) -> None:
    """Copy each string into the bytes `target`, at its entry of `starts`."""
    shifts = np.repeat(starts - strings.offsets[:-1], np.diff(strings.offsets))
    target[shifts + np.arange(len(strings.data))] = strings.data


def _rotated(words: Array, bits: int) -> Array:
    return words << bits | words >> (32 - bits)


def _mix(state: Array) -> None:
    """Take lookup3's step between two chunks, in place. `state` is 3 x strings."""
    a, b, c = state
    for bits in MIX_ROTATIONS:
        a -= c
        a ^= _rotated(c, bits)
        c += b
        a, b, c = b, c, a


def _finalise(state: Array) -> None:
    """Take lookup3's step after the last chunk, in place. It leaves the hashes in the last row."""
    a, b, c = state
    for bits in FINAL_ROTATIONS:
        c ^= b
        c -= _rotated(b, bits)
        a, b, c = b, c, a


def hash_all(strings: Strings) -> Array:
    """Hash each string with a final NUL. All strings advance together, a chunk at a time."""
    sizes = np.diff(strings.offsets) + 1
    n_chunks = (sizes + HASH_CHUNK - 1) // HASH_CHUNK
    chunk_bounds = bounds_of(n_chunks)
    padded = np.zeros(HASH_CHUNK * chunk_bounds[-1], np.uint8)
    _copy_strings(strings, padded, HASH_CHUNK * chunk_bounds[:-1])
    chunks = padded.view("<u4").reshape(-1, 3)

    # With the longest strings first, those that still have a chunk are a slice of the state.
    order = np.argsort(-n_chunks, kind="stable")
    first_chunks = chunk_bounds[order]
    fewest_first = n_chunks[order][::-1]
    state = np.tile((HASH_SEED + sizes[order]).astype(np.uint32), (3, 1))
    for chunk in range(n_chunks.max(initial=0)):
        n_active = len(sizes) - np.searchsorted(fewest_first, chunk, "right")
        active = state[:, :n_active]
        if chunk > 0:
            _mix(active)
        active += chunks[first_chunks[:n_active] + chunk].T
    _finalise(state)
    return state[2, np.argsort(order)]


def _fill_slots(hashes: Array, records: Array) -> tuple[Array, Array]:
    """Place the records by linear probing, in tables that are half full.

    The results are the tables' bounds, and all their (hash, record) slots.
    """
    tables = hashes % N_TABLES
    table_bounds = bounds_of(2 * np.bincount(tables, minlength=N_TABLES))
    slots = np.zeros((table_bounds[-1], 2), "<u4")
    table_sizes = np.diff(table_bounds)[tables]
    waiting = np.arange(len(hashes))  # the strings that have no slot yet
    n_probes = 0
    while len(waiting):
        places = table_bounds[tables[waiting]] + ((hashes[waiting] >> 8) + n_probes) % table_sizes[waiting]
        is_free = slots[places, 1] == 0
        slots[places[is_free], 1] = records[waiting[is_free]]  # of those that want one slot, one gets it
        has_won = slots[places, 1] == records[waiting]
        slots[places[has_won], 0] = hashes[waiting[has_won]]
        waiting = waiting[~has_won]
        n_probes += 1
    return table_bounds, slots


def pack(strings: Strings) -> bytes:
    """Write a whole table. A string's id is its place in `strings`."""
    count = strings.n_strings
    sizes = np.diff(strings.offsets) + 1  # with the NUL
    record_bounds = bounds_of(RECORD_HEAD + sizes)
    starts = record_bounds[:-1]
    records = np.zeros(record_bounds[-1], np.uint8)
    words = _words_at(records)
    words[starts] = np.arange(count)
    words[starts + 4] = sizes
    _copy_strings(strings, records, starts + RECORD_HEAD)

    index = RECORDS_AT + starts
    table_bounds, slots = _fill_slots(hash_all(strings), index)
    slots_at = RECORDS_AT + len(records)
    table_sizes = np.diff(table_bounds)
    table_offsets = np.where(table_sizes > 0, slots_at + 8 * table_bounds[:-1], 0)
    directory = np.stack([table_offsets, table_sizes], axis=1)

    index_at = slots_at + slots.nbytes
    header = HEADER.pack(MAGIC, index_at + 4 * count, 0, BYTE_ORDER, count, index_at if count else 0)
    parts = (directory.astype("<u4"), records, slots, index.astype("<u4"))
    return header + b"".join(part.tobytes() for part in parts)
