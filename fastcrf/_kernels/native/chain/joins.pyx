"""The templates that join cells of several tokens or columns. One look-up serves all shifts of the same cells.

A key with many weights has a record, which is a row for each shift. Where the cells have few values, as tags do, a
key's code indexes a table of records. Any other key is hashed to one cache line, which has its entry: two weights, or
one and a link to a further entry, or the number of its record.
"""

cimport cython
from libc.string cimport memset

from ..memory cimport address
from ..text.declarations cimport fcrf_high_product, fcrf_mix, fcrf_prefetch
from ..text.tables cimport MAX_CELLS, check_count

import math
import os

import numpy as np

cdef enum:
    MOST_CODES = 1 << 18
    MOST_CODED_KEYS = 1 << 17
    MOST_CODED_RECORDS = 0xffff
    RECORD = 0xfffe
    LINK = 0xffff
    EAGER_BYTES = 1 << 18  # of records, up to which any key that outgrows its entry gets one. The frequent come first
    FLOATS_PER_WEIGHT = 8  # beyond that, the most floats of a record for each weight of the attribute that earns it
    LOOKAHEAD = 32  # keys between a prefetch and its use, as a table is filled
    AT_ONCE = 256  # keys whose buckets are prefetched together, as they are looked up


cdef inline Bucket *home_of(Table table, uint64_t key) noexcept nogil:
    """Find the bucket where the search for a key begins, and prefetch it."""
    cdef uint64_t hash = fcrf_mix(key ^ table.seed, 0x9e3779b97f4a7c15ULL) * 0xd6e8feb86659fd93ULL
    cdef Bucket *bucket = table.buckets + fcrf_high_product(hash, table.n_buckets)
    fcrf_prefetch(bucket)
    return bucket


cdef inline Bucket *after(Table table, Bucket *bucket) noexcept nogil:
    return table.buckets if bucket + 1 == table.buckets + table.n_buckets else bucket + 1


cdef inline uint32_t passing_bit(uint64_t key) noexcept nogil:
    return 1u << (key * 0x9e3779b97f4a7c15ULL >> 60)


cdef inline int64_t slot_of(const Bucket *bucket, uint64_t key) noexcept nogil:
    """Give the key's slot + 1, or 0 if the bucket does not have it."""
    return (bucket.keys[0] == key) + 2 * (bucket.keys[1] == key) + 3 * (bucket.keys[2] == key)


cdef inline float kept(Second second, uint32_t mask) noexcept nogil:
    """Give the weight, or 0 for a mask of 0, with no branch. A product would not do, since a weight may be -inf."""
    second.number &= mask
    return second.weight


cdef inline const int32_t *cell_line(PatternGroup group, WordCache words, int64_t j) noexcept nogil:
    """Find a cell's values, for each position at which some member reads the group's first cell."""
    return words.line(words.templates.n_columns + group.views.at[j]) + group.offsets.at[j] + group.lowest


@cython.final
cdef class Join:
    cdef int start_records(self, int64_t capacity) except -1:
        self.records.start_table(capacity)
        self.n_records = 0
        self.new_record()
        return 0

    cdef int64_t new_record(self) except -1:
        memset(self.records.extend(4 * self.record_size), 0, 4 * self.record_size)
        self.n_records += 1
        return self.n_records - 1

    cdef inline float *record(self, int64_t number) noexcept nogil:
        return <float *>self.records.data + number * self.record_size

    cdef inline void add_to_record(self, int64_t number, int64_t member, int64_t attribute) noexcept:
        cdef float *row = self.record(number) + member * self.weights.stride
        cdef int64_t m
        for m in range(self.weights.starts[attribute], self.weights.starts[attribute + 1]):
            row[self.weights.columns[m]] += self.weights.sparse[m]

    cdef object make_codes(self, int64_t n_values, int64_t most_bytes):
        """Make records for as many keys as fit, if they have few enough codes.

        Return the numbers of the keys that are left, or None if that is all of them.
        """
        cdef PatternGroup group = self.group
        cdef int64_t n_cells = group.views.count
        cdef int64_t most = min(most_bytes // (4 * self.record_size), group.n_keys + 1, MOST_CODED_RECORDS)
        cdef const int32_t *key
        cdef int64_t j, k, code, first
        if group.n_keys > MOST_CODED_KEYS or most < 2:
            return None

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
                        return None
            n_codes *= n_ranks

        # The frequent attributes come first.
        cdef uint16_t *numbers = <uint16_t *>memory.zeros(2 * n_codes)
        left = np.empty(group.n_keys, np.int32)
        cdef int32_t *left_numbers = <int32_t *>address(left)
        cdef int64_t n_left = 0
        self.start_records(4 * self.record_size * min(most, n_codes, group.most_keys + 1))
        for k in range(group.n_keys):
            fcrf_prefetch(self.weights.starts + group.attribute(min(k + LOOKAHEAD, group.n_keys - 1)))
            first = self.weights.starts[group.attribute(min(k + LOOKAHEAD // 2, group.n_keys - 1))]
            fcrf_prefetch(self.weights.columns + first)
            fcrf_prefetch(self.weights.sparse + first)
            key = group.key(k)
            code = 0
            for j in range(n_cells):
                code += parts[j][key[1 + j]]
            if self.n_records < most and not numbers[code]:
                numbers[code] = <uint16_t>self.new_record()
            if numbers[code]:
                self.add_to_record(numbers[code], group.members[key[0]], group.attribute(k))
            else:
                left_numbers[n_left] = group.numbers[k]
                n_left += 1
        self.parts = <const int32_t **>parts
        self.record_numbers = numbers
        self.memory = memory
        return left[:n_left]

    cdef inline uint16_t target_of(self, int64_t member) noexcept:
        """Give a member's target for label 0.

        Above the label's bits, a target has 1 + the positions from the look-up back to the token that it scores.
        """
        return <uint16_t>((1 + self.group.shifts.at[member] - self.group.lowest) << self.label_bits)

    cdef int move_to_record(self, Entry *entry) except -1:
        """Put a key's weights so far into a new record."""
        cdef int64_t number = self.new_record()
        cdef Entry link = entry[0]
        cdef float *row
        cdef int64_t member
        cdef uint32_t label
        while link.targets[0]:
            for member in range(self.group.patterns.count):
                row = self.record(number) + member * self.weights.stride
                label = <uint32_t>link.targets[0] - self.target_of(member)
                if not label >> self.label_bits:
                    row[label] += link.first
                    link.targets[0] = 0
                label = <uint32_t>link.targets[1] - self.target_of(member)
                if not label >> self.label_bits:
                    row[label] += link.second.weight
                    link.targets[1] = 0
            if link.targets[1] == LINK:
                link = (<Entry *>self.further.data)[link.second.number]
        memset(entry, 0, sizeof(Entry))
        entry.targets[1] = RECORD
        entry.second.number = <uint32_t>number
        return 0

    cdef int add_attribute(self, Entry *entry, int64_t member, int64_t attribute) except -1:
        cdef int64_t first = self.weights.starts[attribute]
        cdef int64_t count = self.weights.starts[attribute + 1] - first
        cdef uint16_t target
        cdef int64_t m
        if entry.targets[1] != RECORD and count > (not entry.targets[0]) + (not entry.targets[1]):
            if self.records.size < EAGER_BYTES or (count > 2 and FLOATS_PER_WEIGHT * count >= self.record_size):
                self.move_to_record(entry)
        if entry.targets[1] == RECORD:
            self.add_to_record(entry.second.number, member, attribute)
            return 0
        for m in range(first, first + count):
            target = <uint16_t>(self.target_of(member) + self.weights.columns[m])
            if entry.targets[0] and not entry.targets[1]:
                entry.targets[1] = target
                entry.second.weight = self.weights.sparse[m]
                continue
            if entry.targets[0]:
                check_count(self.further.size // sizeof(Entry))
                (<Entry *>self.further.extend(sizeof(Entry)))[0] = entry[0]
                entry.targets[1] = LINK
                entry.second.number = <uint32_t>(self.further.size // sizeof(Entry) - 1)
            entry.targets[0] = target
            entry.first = self.weights.sparse[m]
        return 0

    cdef bint fill_table(self, const int32_t *numbers, int64_t count, int64_t expected) except -1:
        """Hash these keys of the factor, or return False if far more are distinct than expected."""
        cdef PatternGroup group = self.group
        cdef Table table = Table(NULL, expected // 2 + 16, int.from_bytes(os.urandom(8), "little"))
        self.table_memory = Memory()
        table.buckets = <Bucket *>self.table_memory.table(table.n_buckets * sizeof(Bucket))
        self.table = table
        self.further.size = 0
        cdef int64_t room = 5 * table.n_buckets // 2
        cdef const int32_t *all_keys = <int32_t *>group.keys.data
        cdef const int32_t *attributes = group.attributes
        cdef const int32_t *members = group.members
        cdef fcrf_rows weights = self.weights
        cdef int64_t width = group.key_width
        cdef int64_t n_cells = group.views.count
        cdef uint64_t radix = self.radix
        cdef uint64_t[LOOKAHEAD] keys
        cdef Bucket *homes[LOOKAHEAD]
        cdef const int32_t *cells
        cdef Bucket *bucket
        cdef Entry *entry
        cdef uint64_t key
        cdef int64_t j, k, slot, is_new, member, attribute, first
        for k in range(-LOOKAHEAD, count):
            if k >= 0:
                key = keys[k & (LOOKAHEAD - 1)]
                bucket = homes[k & (LOOKAHEAD - 1)]
                slot = slot_of(bucket, key)
                while (slot == 0) & (bucket.count == SLOTS):
                    bucket.passed |= passing_bit(key)
                    bucket = after(table, bucket)
                    slot = slot_of(bucket, key)
                is_new = slot == 0
                slot += (bucket.count + 1 & -is_new) - 1
                bucket.keys[slot] = key
                bucket.count += <uint16_t>is_new
                room -= is_new
                if room < 0:
                    return False
                entry = bucket.entries + slot
                member = members[all_keys[numbers[k] * width]]
                attribute = numbers[k] if attributes == NULL else attributes[numbers[k]]
                first = weights.starts[attribute]
                fcrf_prefetch(weights.sparse + first + 2 * LOOKAHEAD)
                fcrf_prefetch(weights.columns + first + 2 * LOOKAHEAD)
                if weights.starts[attribute + 1] == first + 1 and not entry.targets[1]:  # as most are
                    entry.second.weight = entry.first
                    entry.targets[1] = entry.targets[0]
                    entry.first = weights.sparse[first]
                    entry.targets[0] = <uint16_t>(self.target_of(member) + weights.columns[first])
                else:
                    self.add_attribute(entry, member, attribute)
            if k + LOOKAHEAD < count:
                cells = all_keys + numbers[k + LOOKAHEAD] * width + 1
                key = (cells[0] + 1) * radix + (cells[1] + 1)
                for j in range(2, n_cells):
                    key = key * radix + (cells[j] + 1)
                keys[k & (LOOKAHEAD - 1)] = key
                homes[k & (LOOKAHEAD - 1)] = home_of(table, key)
                fcrf_prefetch(cells + 8 * LOOKAHEAD * width)
                fcrf_prefetch(weights.starts + numbers[k + LOOKAHEAD])
        return True

    cdef void locate_codes(self, WordCache words, const float **records) noexcept nogil:
        cdef int64_t count = words.extent + self.group.highest - self.group.lowest
        cdef int64_t n_cells = self.group.views.count
        cdef const int32_t *values[MAX_CELLS]
        cdef const int32_t *parts[MAX_CELLS]
        cdef const uint16_t *numbers = self.record_numbers
        cdef const float *first = self.record(0)
        cdef int64_t size = self.record_size
        cdef int64_t j, t, code
        for j in range(n_cells):
            values[j] = cell_line(self.group, words, j)
            parts[j] = self.parts[j]
        if n_cells == 2:
            for t in range(count):
                records[t] = first + numbers[parts[0][values[0][t]] + parts[1][values[1][t]]] * size
            return
        for t in range(count):
            code = parts[0][values[0][t]] + parts[1][values[1][t]] + parts[2][values[2][t]]
            for j in range(3, n_cells):
                code += parts[j][values[j][t]]
            records[t] = first + numbers[code] * size

    cdef int64_t list_keys(self, WordCache words, int64_t first, int64_t count, const float **records,
                           Probe *probes) noexcept nogil:
        """List the keys at so many places, and count them. Skip those that have a record, or an unknown value."""
        cdef const int32_t *firsts = cell_line(self.group, words, 0)
        cdef const int32_t *values = cell_line(self.group, words, 1)
        cdef const float *zeros = self.record(0)
        cdef uint64_t radix = self.radix
        cdef int64_t n_probes = 0
        cdef int64_t j, k, t
        for t in range(first, first + count):
            probes[n_probes] = Probe((firsts[t] + 1) * radix + (values[t] + 1), t)
            n_probes += ((firsts[t] | values[t]) >= 0) & (records[t] == zeros)
        for j in range(2, self.group.views.count):  # here an unknown value is the digit 0, which no key has
            values = cell_line(self.group, words, j)
            for k in range(n_probes):
                probes[k].key = probes[k].key * radix + (values[probes[k].place] + 1)
        return n_probes

    cdef int64_t probe(self, const Probe *probes, int64_t count, const float **records, Found *found) noexcept nogil:
        """Point at the records of these keys, or else list their entries. Return how many were listed."""
        cdef const Entry *further = <Entry *>self.further.data
        cdef const float *zeros = self.record(0)
        cdef int64_t size = self.record_size
        cdef Table table = self.table
        cdef int64_t n_found = 0
        cdef Bucket *homes[AT_ONCE]
        cdef const Entry *entry
        cdef Bucket *bucket
        cdef uint32_t is_found, is_record
        cdef uint64_t key
        cdef int64_t k, slot
        for k in range(count):
            homes[k] = home_of(table, probes[k].key)
        for k in range(count):
            key = probes[k].key
            bucket = homes[k]
            slot = slot_of(bucket, key)
            while bucket.passed & passing_bit(key) & -<uint32_t>(slot == 0):
                bucket = after(table, bucket)
                slot = slot_of(bucket, key)
            is_found = slot != 0
            entry = bucket.entries + (slot - is_found)
            is_record = is_found & (entry.targets[1] == RECORD)
            records[probes[k].place] = zeros + (entry.second.number & -is_record) * size
            fcrf_prefetch(further + (entry.second.number & -<uint32_t>(entry.targets[1] == LINK)))
            found[n_found] = Found(entry, probes[k].place)
            n_found += is_found - is_record
        return n_found

    cdef int64_t locate(self, WordCache words, const float **records, Found *found) noexcept nogil:
        """Find a record for each position of `cell_line`. List the entries that have weights, and count them."""
        cdef int64_t count = words.extent + self.group.highest - self.group.lowest
        cdef const float *zeros = self.record(0)
        cdef Probe[AT_ONCE] probes
        cdef int64_t n_found = 0
        cdef int64_t t, n_probes
        if self.parts != NULL:
            self.locate_codes(words, records)
        else:
            for t in range(count):
                records[t] = zeros
        t = 0
        while t < count and self.table.n_buckets:
            n_probes = self.list_keys(words, t, min(count - t, AT_ONCE), records, probes)
            n_found += self.probe(probes, n_probes, records, found + n_found)
            t += AT_ONCE
        return n_found

    cdef void add_entries(self, Found *found, int64_t count, float **rows) noexcept nogil:
        """Add the weights of the entries that `locate` listed, and then of those that they link to, and so on.

        `rows` has the scores at each position, or a spare row where no token is.
        """
        cdef const Entry *further = <Entry *>self.further.data
        cdef int bits = self.label_bits
        cdef uint32_t labels = (1u << bits) - 1
        cdef uint32_t is_link, target
        cdef Entry entry
        cdef float **later
        cdef int64_t k, place, n_links
        while count:
            n_links = 0
            for k in range(count):
                entry = found[k].entry[0]
                place = found[k].place
                later = rows + place + 1
                is_link = entry.targets[1] == LINK
                target = entry.targets[0]
                (later - (target >> bits))[0][target & labels] += entry.first
                target = entry.targets[1] & is_link - 1
                (later - (target >> bits))[0][target & labels] += kept(entry.second, is_link - 1)
                found[n_links] = Found(further + (entry.second.number & -is_link), place)
                fcrf_prefetch(found[n_links].entry)
                n_links += is_link
            count = n_links


cdef Join compile_join(PatternGroup group, int64_t n_values, fcrf_rows weights, int64_t most_bytes):
    """Compile a join whose coded keys have at most so many bytes of records.

    Give None if a key or a target has too many bits. The tables of training then serve.
    """
    cdef Join join = Join()
    join.group = group
    join.weights = weights
    join.radix = n_values + 1
    join.label_bits = int(weights.stride - 1).bit_length()
    join.record_size = group.patterns.count * weights.stride
    join.records = Buffer()
    join.start_records(0)
    join.further = Buffer()
    join.further.room(0)
    left = join.make_codes(n_values, most_bytes)
    cdef const int32_t *numbers = group.numbers if left is None else <int32_t *>address(left)
    cdef int64_t count = group.n_keys if left is None else len(left)
    if not count:
        return join
    if math.prod([n_values + 1] * group.views.count) >> 64:
        return None
    if (group.highest - group.lowest + 2) << join.label_bits > RECORD:
        return None

    # Mostly each member has the same keys. Otherwise the table is made again, for as many as there can be.
    cdef int64_t n_coded = join.n_records
    if not join.fill_table(numbers, count, min(count, group.most_keys)):
        join.n_records = n_coded
        join.records.size = 4 * n_coded * join.record_size
        join.fill_table(numbers, count, count)
    return join
