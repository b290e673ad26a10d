cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t

from ..memory cimport Buffer, Memory
from ..text.templates cimport PatternGroup
from ..text.words cimport WordCache
from .declarations cimport fcrf_rows

cdef enum:
    SLOTS = 3  # of a bucket


ctypedef union Second:
    float weight
    uint32_t number  # of a further entry, or of a record


ctypedef struct Entry:  # two weights of a key
    float first
    Second second
    uint16_t targets[2]  # 0 for no weight. The second may be LINK or RECORD. See `Join.target_of`


ctypedef struct Bucket:  # one cache line
    uint64_t keys[SLOTS]  # 0 in a free slot
    Entry entries[SLOTS]
    uint16_t count
    uint16_t passed  # a bit for each key that found it full, and went on to the next


ctypedef struct Table:
    Bucket *buckets
    uint64_t n_buckets
    uint64_t seed


ctypedef struct Probe:
    uint64_t key
    int64_t place


ctypedef struct Found:
    const Entry *entry
    int64_t place  # in `cell_line`


@cython.final
cdef class Join:
    cdef PatternGroup group
    cdef Memory memory
    cdef fcrf_rows weights
    cdef Buffer records  # records x members x stride. The first is zeros
    cdef int64_t n_records, record_size
    # The keys that have a code, if `parts` is not NULL.
    cdef const int32_t **parts  # for each cell: from a value's id, or -1, to its part of a key's code
    cdef const uint16_t *record_numbers  # by code
    # The other keys, if there are buckets.
    cdef uint64_t radix  # of a key
    cdef int label_bits  # of a target
    cdef Memory table_memory
    cdef Table table
    cdef Buffer further  # entries

    cdef int start_records(self, int64_t capacity) except -1
    cdef int64_t new_record(self) except -1
    cdef inline float *record(self, int64_t number) noexcept nogil
    cdef inline void add_to_record(self, int64_t number, int64_t member, int64_t attribute) noexcept
    cdef object make_codes(self, int64_t n_values, int64_t most_bytes)
    cdef inline uint16_t target_of(self, int64_t member) noexcept
    cdef int move_to_record(self, Entry *entry) except -1
    cdef int add_attribute(self, Entry *entry, int64_t member, int64_t attribute) except -1
    cdef bint fill_table(self, const int32_t *numbers, int64_t count, int64_t expected) except -1
    cdef void locate_codes(self, WordCache words, const float **records) noexcept nogil
    cdef int64_t list_keys(self, WordCache words, int64_t first, int64_t count, const float **records,
                           Probe *probes) noexcept nogil
    cdef int64_t probe(self, const Probe *probes, int64_t count, const float **records, Found *found) noexcept nogil
    cdef int64_t locate(self, WordCache words, const float **records, Found *found) noexcept nogil
    cdef void add_entries(self, Found *found, int64_t count, float **rows) noexcept nogil


cdef Join compile_join(PatternGroup group, int64_t n_values, fcrf_rows weights, int64_t most_bytes)
