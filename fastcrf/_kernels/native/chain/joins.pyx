"""The templates that join cells of several tokens or columns. One look-up serves all shifts of the same cells.

Where the cells have few values, as tags do, a key's code indexes a table, and its record has a row for each shift. Any
other key is hashed to a list of its weights, which for most keys lie in one cache line.
"""

cimport cython
from libc.string cimport memcpy, memset

from ..memory cimport address
from ..text.declarations cimport fcrf_high_product, fcrf_prefetch
from ..text.tables cimport MAX_IDS
from .declarations cimport fcrf_entries

import math

import numpy as np

cdef enum:
    MOST_CODES = 1 << 18
    MOST_CODED_KEYS = 1 << 17
    MOST_RECORDS = 0xffff
    LONG_LIST = 4  # weights for each attribute, on average. Beyond that, rows are quicker
    LOOKAHEAD = 16  # keys between a prefetch and its use


cdef inline uint64_t bucket_of(uint64_t key, uint64_t n_buckets) noexcept nogil:
    """Hash a key to its bucket. No text can add to a bucket, so the hash needs no random seed."""
    key *= 0x9e3779b97f4a7c15ULL
    return fcrf_high_product((key ^ key >> 32) * 0xd6e8feb86659fd93ULL, n_buckets)


cdef inline float kept(float weight, bint is_kept) noexcept nogil:
    """Give the weight if it is kept, or else 0, with no branch. A product would not do, since a weight may be -inf."""
    cdef uint32_t bits
    memcpy(&bits, &weight, 4)
    bits &= -<uint32_t>is_kept
    memcpy(&weight, &bits, 4)
    return weight


cdef inline const int32_t *cell_line(PatternGroup group, WordCache words, int64_t j) noexcept nogil:
    """Find a cell's values, for each position at which some member reads the group's first cell."""
    return words.line(words.templates.n_columns + group.views.at[j]) + group.offsets.at[j] + group.lowest


@cython.final
cdef class Join:
    def __init__(self, PatternGroup group, int64_t n_values):
        self.group = group
        self.memory = Memory()
        self.radix = n_values + 1

    cdef object make_records(self, int64_t n_values, Weights weights, int64_t most_bytes):
        """Make records for as many keys as fit, if they have few enough codes.

        Return which of the group's keys are left.
        """
        cdef PatternGroup group = self.group
        cdef int64_t n_cells = group.views.count
        cdef int64_t n_members = group.patterns.count
        cdef int64_t j, k, code
        is_left = np.ones(group.n_keys, np.bool_)
        if group.n_keys > MOST_CODED_KEYS:
            return is_left

        # A value's part is its rank in its cell, times the codes of the cells before. 0 is for any other value.
        cdef Memory memory = Memory()
        cdef int32_t **parts = <int32_t **>memory.zeros(n_cells * sizeof(void *))
        cdef int64_t n_codes = 1
        cdef int64_t n_ranks
        for j in range(n_cells):
            parts[j] = <int32_t *>memory.zeros(4 * n_values + 4) + 1
            n_ranks = 1
            for k in range(group.n_keys):
                if not parts[j][group.key(k)[1 + j]]:
                    parts[j][group.key(k)[1 + j]] = <int32_t>(n_ranks * n_codes)
                    n_ranks += 1
                    if n_ranks * n_codes > MOST_CODES:
                        return is_left
            n_codes *= n_ranks

        # The frequent attributes come first.
        self.record_size = n_members * weights.stride
        cdef int64_t most = min(most_bytes // (4 * self.record_size), group.n_keys + 1, MOST_RECORDS)
        if most < 2:
            return is_left
        cdef uint16_t *numbers = <uint16_t *>memory.zeros(2 * n_codes)
        cdef char *left = address(is_left)
        attributes = np.full((most, n_members), -1, np.int32)
        cdef int32_t *ids = <int32_t *>address(attributes)
        self.n_records = 1
        for k in range(group.n_keys):
            code = 0
            for j in range(n_cells):
                code += parts[j][group.key(k)[1 + j]]
            if not numbers[code] and self.n_records < most:
                numbers[code] = <uint16_t>self.n_records
                self.n_records += 1
            if numbers[code]:
                ids[numbers[code] * n_members + group.members[group.key(k)[0]]] = group.attribute(k)
                left[k] = False
        cdef int64_t n_rows = self.n_records * n_members
        offsets = np.arange(n_rows + 1, dtype=np.int64)
        cdef fcrf_entries entries = fcrf_entries(<int64_t *>address(offsets), ids, NULL)
        self.records = <float *>memory.zeros(4 * self.n_records * self.record_size)
        weights.kernels.add_scores(&weights.c.states, &entries, 0, n_rows, self.records)
        self.parts = <const int32_t **>parts
        self.record_numbers = numbers
        self.memory = memory
        return is_left

    cdef inline uint64_t key_of(self, int64_t k) noexcept nogil:
        """Write a key's values as the digits of one number."""
        cdef const int32_t *values = self.group.key(k) + 1
        cdef uint64_t key = 0
        cdef int64_t j
        for j in range(self.group.views.count):
            key = key * self.radix + <uint64_t>(values[j] + 1)
        return key

    cdef int make_lists(self, is_listed, Weights weights, const float *vector) except -1:
        """Sort these keys' weights by bucket, by counting."""
        cdef PatternGroup group = self.group
        chosen = np.flatnonzero(is_listed)
        cdef const Py_ssize_t *keys = <Py_ssize_t *>address(chosen)
        cdef int64_t count = len(chosen)
        if not count:
            return 0
        cdef const int64_t *firsts = weights.c.states.starts
        cdef Memory scratch = Memory()
        cdef uint32_t *buckets = <uint32_t *>scratch.zeros(4 * (count + 2 * LOOKAHEAD))
        cdef uint32_t *ends
        cdef ListedWeight listed
        cdef int64_t b, k, m, id
        self.n_buckets = count // group.patterns.count + count // 4 + 1
        self.starts = <uint32_t *>self.memory.zeros(4 * self.n_buckets + 8)
        for k in range(count):
            buckets[k] = <uint32_t>bucket_of(self.key_of(keys[k]), self.n_buckets)
        for k in range(count):
            fcrf_prefetch(self.starts + buckets[k + LOOKAHEAD])
            id = group.attribute(keys[k])
            self.starts[buckets[k] + 2] += <uint32_t>(firsts[id + 1] - firsts[id])
        ends = self.starts + 1  # of the weights so far in each bucket, and so in the end where the next begins
        for b in range(<int64_t>self.n_buckets):
            ends[b + 1] += ends[b]
        self.n_listed = ends[self.n_buckets]
        self.listed = <ListedWeight *>self.memory.empty((self.n_listed + 1) * sizeof(ListedWeight))
        for k in range(count):
            fcrf_prefetch(ends + buckets[k + 2 * LOOKAHEAD])
            fcrf_prefetch(self.listed + ends[buckets[k + LOOKAHEAD]])
            id = group.attribute(keys[k])
            listed.key = self.key_of(keys[k])
            listed.back = <uint16_t>(group.shifts.at[group.members[group.key(keys[k])[0]]] - group.lowest)
            for m in range(firsts[id], firsts[id + 1]):
                listed.weight = vector[m]
                listed.label = <uint16_t>weights.c.states.columns[m]
                self.listed[ends[buckets[k]]] = listed
                ends[buckets[k]] += 1
        return 0

    cdef int locate(self, WordCache words, Buffer scratch, const float **records) except -1 nogil:
        """Find a record for each position of `cell_line`."""
        cdef int64_t count = words.extent + self.group.highest - self.group.lowest
        cdef int32_t *codes = <int32_t *>scratch.room(4 * count)
        cdef const int32_t *values
        cdef const int32_t *parts
        cdef int64_t j, t
        memset(codes, 0, 4 * count)
        for j in range(self.group.views.count):
            values = cell_line(self.group, words, j)
            parts = self.parts[j]
            for t in range(count):
                codes[t] += parts[values[t]]
        cdef const uint16_t *numbers = self.record_numbers
        cdef const float *first = self.records
        cdef int64_t size = self.record_size
        for t in range(count):
            records[t] = first + numbers[codes[t]] * size
        return 0

    cdef int add_lists(self, WordCache words, Buffer scratch, const float **records, float **rows) except -1 nogil:
        """Add the listed weights, where `locate` found no record.

        `rows` has the scores at each position, or a spare row where no token is.
        """
        cdef int64_t count = words.extent + self.group.highest - self.group.lowest
        cdef uint64_t *keys = <uint64_t *>scratch.room(20 * count)
        cdef uint32_t *places = <uint32_t *>(keys + count)
        cdef uint32_t *firsts = places + count
        cdef uint32_t *ends = firsts + count
        cdef const int32_t *values
        cdef uint64_t radix = self.radix
        cdef uint64_t n_buckets = self.n_buckets
        cdef const uint32_t *starts = self.starts
        cdef const ListedWeight *listed = self.listed
        cdef int64_t n_places = 0
        cdef int64_t j, k, t
        memset(keys, 0, 8 * count)
        memset(ends, 0, 4 * count)  # for now, negative where a value is unknown
        for j in range(self.group.views.count):
            values = cell_line(self.group, words, j)
            for t in range(count):
                keys[t] = keys[t] * radix + <uint32_t>(values[t] + 1)
                ends[t] |= <uint32_t>values[t]
        for t in range(count):
            places[n_places] = <uint32_t>t
            n_places += (<int32_t>ends[t] >= 0) & (not self.n_records or records[t] == self.records)

        # Each stage asks for the memory of the next, so that all their cache misses overlap.
        for k in range(n_places):
            firsts[k] = <uint32_t>bucket_of(keys[places[k]], n_buckets)
            fcrf_prefetch(starts + firsts[k])
        for k in range(n_places):
            ends[k] = starts[firsts[k] + 1]
            firsts[k] = starts[firsts[k]]
            fcrf_prefetch(listed + firsts[k])
            fcrf_prefetch(listed + ends[k] - (ends[k] > firsts[k]))
        for k in range(n_places):
            t = places[k]
            for j in range(firsts[k], ends[k]):
                rows[t - listed[j].back][listed[j].label] += kept(listed[j].weight, listed[j].key == keys[t])
        return 0


cdef Join compile_join(PatternGroup group, int64_t n_values, Weights weights, const float *vector, int64_t most_bytes):
    """Compile a join, or give None where the tables of training suit better.

    That is for long lists, or a key of more than 64 bits.
    """
    cdef Join join = Join(group, n_values)
    cdef const int64_t *firsts = weights.c.states.starts
    cdef int64_t n_weights = 0
    cdef int64_t k
    is_left = join.make_records(n_values, weights, most_bytes)
    if not is_left.any():
        return join
    for k in range(group.n_keys):
        n_weights += firsts[group.attribute(k) + 1] - firsts[group.attribute(k)]
    if n_weights > min(LONG_LIST * group.n_keys, MAX_IDS) or math.prod([n_values + 1] * group.views.count) >> 64:
        return None
    join.make_lists(is_left, weights, vector)
    return join
