"""Hash tables that give ids in order of arrival, so no result depends on the random seeds."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.string cimport memcpy

from ..memory cimport address, require
from .declarations cimport *

import os

import numpy as np

cdef uint64_t[4] SEEDS
cdef bytes random_bytes = os.urandom(sizeof(SEEDS))
memcpy(SEEDS, PyBytes_AS_STRING(random_bytes), sizeof(SEEDS))

cdef enum:
    FEW_SLOTS = 1 << 12  # a table grows faster up to here
    LOOKAHEAD = 64  # strings hashed, and their slots prefetched, before the first is probed


cdef int check_count(int64_t count) except -1:
    if count > MAX_IDS:
        raise ValueError(f"more than {MAX_IDS:,} distinct attributes")
    return 0


cdef inline void make_key(StringIndex index, fcrf_key *key, const char *data, int64_t length,
                          const char *limit) noexcept nogil:
    """Make a string's key, and prefetch its slot. No byte at or after `limit` is read."""
    cdef char[FCRF_SLACK] padded
    if limit - data < FCRF_SLACK:
        memcpy(padded, data, length)
        data = padded
    fcrf_make_key(key, data, length, SEEDS)
    fcrf_prefetch(index.slots + fcrf_home(key.number, index.capacity))


cdef inline void fill_slot(StringIndex index, fcrf_key *slot, const fcrf_key *key, int64_t id) noexcept nogil:
    cdef const int64_t *offsets = index.stored.offsets() + id
    slot[0] = key[0]
    slot.number = <uint32_t>id + 1
    if offsets[1] - offsets[0] > FCRF_SHORT:
        slot.words[2] = offsets[0]


cdef int32_t insert_string(StringIndex index, fcrf_key *slot, const fcrf_key *key, const char *data,
                           int64_t length) except -2 nogil:
    memcpy(index.stored.text.extend(length), data, length)
    index.stored.close()
    fill_slot(index, slot, key, index.count)
    index.count += 1
    if 8 * <uint64_t>index.count > 5 * index.capacity:
        index.resize((8 if index.capacity < FEW_SLOTS else 2) * index.capacity)
    return <int32_t>index.count - 1


@cython.final
cdef class StringIndex:
    """It maps strings to ids. csrc/text/strings.h has the slots."""

    def __init__(self, strings):
        self.stored = StringBuffer()
        self.stored.borrow(strings, Memory())
        self.count = self.stored.count()
        self.resize(2 * self.count + 64)

    cdef int resize(self, uint64_t capacity) except -1 with gil:
        """Make new slots for all strings."""
        cdef const int64_t *offsets = self.stored.offsets()
        cdef const char *text = self.stored.text.data
        cdef const char *limit = text + self.stored.text.size
        cdef fcrf_key[LOOKAHEAD] keys
        cdef fcrf_key *slot
        cdef Memory memory = Memory()
        cdef int64_t first = 0
        cdef int64_t k, id, count
        check_count(self.count)
        self.slots = <fcrf_key *>memory.table(capacity * sizeof(fcrf_key))
        self.memory = memory
        self.capacity = capacity
        while first < self.count:
            count = min(LOOKAHEAD, self.count - first)
            for k in range(count):
                id = first + k
                make_key(self, &keys[k], text + offsets[id], offsets[id + 1] - offsets[id], limit)
            for k in range(count):
                slot = fcrf_probe(self.slots, capacity, text, &keys[k], text + offsets[first + k])
                if slot.number:
                    require(False, "a string is listed twice")
                fill_slot(self, slot, &keys[k], first + k)
            first += count
        return 0

    cdef int find_spans(
        self, Buffer text, const int64_t *spans, int64_t step, int64_t count, bint learn, int32_t *ids
    ) except -1 nogil:
        """Find the ids of the strings from spans[k * step] to spans[k * step + 1]. One that starts at -1 gets -1."""
        cdef const char *data = text.data
        cdef const char *limit = data + text.size + text.slack
        cdef fcrf_key[LOOKAHEAD] keys
        cdef fcrf_key *slot
        cdef const int64_t *span
        cdef int64_t k, now
        while count > 0:
            now = min(LOOKAHEAD, count)
            for k in range(now):
                span = spans + k * step
                if span[0] >= 0:
                    make_key(self, &keys[k], data + span[0], span[1] - span[0], limit)
                    if step > 1:  # these strings are often absent, and the search for one of those is longer
                        fcrf_prefetch(self.slots + fcrf_home(keys[k].number, self.capacity) + 2)
            for k in range(now):
                span = spans + k * step
                if span[0] < 0:
                    ids[k] = -1
                    continue
                slot = fcrf_probe(self.slots, self.capacity, self.stored.text.data, &keys[k], data + span[0])
                if learn and slot.number == 0:
                    ids[k] = insert_string(self, slot, &keys[k], data + span[0], span[1] - span[0])
                else:
                    ids[k] = <int32_t>slot.number - 1
            spans += now * step
            ids += now
            count -= now
        return 0

    cdef int32_t find_one(self, const char *data, int64_t length) noexcept nogil:
        """Find a string's id, or -1. FCRF_SLACK readable bytes follow the string."""
        cdef fcrf_key key
        fcrf_make_key(&key, data, length, SEEDS)
        return <int32_t>fcrf_probe(self.slots, self.capacity, self.stored.text.data, &key, data).number - 1

    def __len__(self):
        return self.count

    def find(self, strings, bint learn):
        cdef StringBuffer given = StringBuffer()
        given.borrow(strings, Memory())
        ids = np.empty(given.count(), np.int32)
        cdef int32_t *out = <int32_t *>address(ids)
        with nogil:
            self.find_run(given, 0, given.count(), learn, out)
        return ids

    def strings(self):
        return self.stored.export(True)


# In these, `arity` is an argument so that a caller can make it a constant.

cdef inline uint32_t hash_of(const int32_t *key, int64_t arity) noexcept nogil:
    cdef uint64_t hash = SEEDS[0]
    cdef int64_t j
    for j in range(arity):
        hash = fcrf_mix(hash ^ <uint32_t>key[j], 0x9e3779b97f4a7c15ULL)
    return <uint32_t>(hash * 0xd6e8feb86659fd93ULL >> 32)


cdef inline uint64_t home_of(TupleTable table, uint32_t hash) noexcept nogil:
    """Find where the search for a key begins. That slot is prefetched."""
    cdef uint64_t place = fcrf_home(hash, table.capacity)
    fcrf_prefetch(table.slots + place * table.width)
    fcrf_prefetch(table.slots + (place + 1) * table.width)
    return place


cdef inline uint64_t probe(TupleTable table, const int32_t *key, uint64_t place, int64_t arity,
                           bint insert) noexcept nogil:
    """Find the key's slot, or the free one where it belongs."""
    cdef int32_t *slot
    cdef int32_t differs
    cdef int64_t j
    while True:
        slot = table.slots + place * table.width
        differs = 0
        for j in range(arity):
            differs |= slot[1 + j] ^ key[j]
        if differs & -slot[0] == 0:  # it matches, or it is free
            break
        place = 0 if place + 1 == table.capacity else place + 1
    if insert and not slot[0]:
        slot[0] = 1
        for j in range(arity):
            slot[1 + j] = key[j]
        table.count += 1
    return place


cdef inline void run_stage(TupleTable table, const int32_t **cells, int64_t step, int64_t count, Stage stage,
                           int32_t *places, int64_t arity) noexcept nogil:
    cdef int32_t[MAX_CELLS] key
    cdef int64_t t, j
    for t in range(count):
        for j in range(arity):
            key[j] = cells[j][t * step]
        if stage == PREFETCH:
            places[t] = <int32_t>home_of(table, hash_of(key, arity))
        else:
            places[t] = <int32_t>probe(table, key, places[t], arity, stage == INSERT)


@cython.final
cdef class TupleTable:
    """It maps `arity` integers to several ids that the caller chooses.

    A slot is a flag that it is taken, the integers, and then each id + 1. So a free slot reads as ids of -1."""

    def __init__(self, int64_t arity, int64_t n_ids, int64_t expected):
        self.arity = arity
        self.width = 1 + arity + n_ids
        self.resize(5 * expected // 2 + 16)

    cdef int resize(self, uint64_t capacity) except -1 with gil:
        cdef Memory old_memory = self.memory
        cdef int32_t *old_slots = self.slots
        cdef uint64_t old_capacity = self.capacity
        cdef Memory memory = Memory()
        cdef int32_t *slot
        cdef uint64_t k, place
        check_count(self.count)
        self.slots = <int32_t *>memory.zeros(4 * capacity * self.width)
        self.memory = memory
        self.capacity = min(capacity, 2 * <uint64_t>MAX_IDS)
        for k in range(old_capacity):
            slot = old_slots + k * self.width
            if slot[0]:
                place = probe(self, slot + 1, home_of(self, hash_of(slot + 1, self.arity)), self.arity, False)
                memcpy(self.slots + place * self.width, slot, 4 * self.width)
        del old_memory
        return 0

    cdef uint32_t prefetch(self, const int32_t *key) noexcept nogil:
        """Prefetch a key's slot, and return its hash."""
        cdef uint32_t hash = hash_of(key, self.arity)
        home_of(self, hash)
        return hash

    cdef int32_t *insert(self, const int32_t *key, uint32_t hash) noexcept nogil:
        """Add a key, and return its ids. Call `reserve` first."""
        return self.ids_at(probe(self, key, fcrf_home(hash, self.capacity), self.arity, True))

    cdef void look_up(
        self, const int32_t **cells, int64_t step, int64_t count, Stage stage, int32_t *places
    ) noexcept nogil:
        """Run one stage for the keys cells[:][t * step]. After the second, `places` holds their slots."""
        if self.arity == 1:
            run_stage(self, cells, step, count, stage, places, 1)
        elif self.arity == 2:
            run_stage(self, cells, step, count, stage, places, 2)
        elif self.arity == 3:
            run_stage(self, cells, step, count, stage, places, 3)
        else:
            run_stage(self, cells, step, count, stage, places, self.arity)
