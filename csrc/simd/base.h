/* What every instruction set needs first. portable.h documents the operations that each one defines. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#include "../prefetch.h"

#ifdef FCRF_X86
#include <xmmintrin.h>
#endif

#ifdef _MSC_VER
#include <intrin.h>
#define INLINE static __forceinline
INLINE int lowest_bit(uint32_t bits) {
    unsigned long index;
    _BitScanForward(&index, bits);
    return (int)index;
}
#else
#define INLINE static inline __attribute__((always_inline))
#define lowest_bit __builtin_ctz
#endif

/* For a large function, which GCC would compile again for a caller that passes constants. */
#if defined(__GNUC__) && !defined(__clang__)
#define ONE_COPY __attribute__((noclone))
#else
#define ONE_COPY
#endif

#define FLOATS_PER_LINE 16 /* of the cache */

/* The bytes from `begin` up to `end`, or their first 8 KB. */
INLINE void prefetch_range(const void *begin, const void *end) {
    for (int64_t k = 0; k < (const char *)end - (const char *)begin && k < 8192; k += 64) {
        PREFETCH((const char *)begin + k);
    }
}

/* Denormals are slow on x86 alone. A kernel that flushes them restores the caller's mode before it returns. */
#ifdef FCRF_X86
INLINE unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040); /* flush to zero, and read denormals as zero */
    return mode;
}
INLINE void restore_denormals(unsigned mode) { _mm_setcsr(mode); }
#else
INLINE unsigned flush_denormals(void) { return 0; }
INLINE void restore_denormals(unsigned mode) { (void)mode; }
#endif

/* Walks a padded row in blocks of up to BLOCK vectors and runs the statement on each. `at` is the block's first
 * column. `n`, its number of vectors, is a constant in each branch, so arrays of n vectors stay in registers. */
#define BLOCK 4
#define FOR_BLOCKS(stride, ...)                                \
    for (int64_t at = 0; at < (stride); at += BLOCK * WIDTH) { \
        int64_t left = (stride) - at;                          \
        if (left == WIDTH) {                                   \
            const int n = 1;                                   \
            __VA_ARGS__;                                       \
        } else if (left == 2 * WIDTH) {                        \
            const int n = 2;                                   \
            __VA_ARGS__;                                       \
        } else if (left == 3 * WIDTH) {                        \
            const int n = 3;                                   \
            __VA_ARGS__;                                       \
        } else {                                               \
            const int n = BLOCK;                               \
            __VA_ARGS__;                                       \
        }                                                      \
    }
