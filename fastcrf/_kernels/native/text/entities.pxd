from libc.stdint cimport int64_t


cdef void to_characters(const char *data, int64_t at, const int64_t *places, int64_t count,
                        int64_t *offsets) noexcept nogil
cdef object new_entity(type record, int64_t start, int64_t end, kind, text, double probability)
