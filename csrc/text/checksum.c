/* Folding by multiplication without carries. */
#include "checksum.h"

#include "../targets/platform.h"

#ifdef FCRF_X86
#include <immintrin.h>

#include "../targets/x86.h"

int fcrf_can_fold_crc(void) {
    unsigned registers[4];
    cpuid(1, registers);
    return registers[2] >> 1 & 1; /* PCLMULQDQ */
}

#if defined(__GNUC__) || defined(__clang__)
__attribute__((target("pclmul")))
#endif
void fcrf_fold_crc(const char *blocks, int64_t n_blocks, uint32_t so_far, char *folded) {
    /* The powers of x, modulo the polynomial, that move each half of a lane one block onward. */
    const __m128i onward = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    __m128i lanes[4];
    for (int k = 0; k < 4; k++) {
        lanes[k] = _mm_loadu_si128((const void *)(blocks + 16 * k));
    }
    lanes[0] = _mm_xor_si128(lanes[0], _mm_set_epi64x(0, (uint32_t)~so_far));
    for (int64_t block = 1; block < n_blocks; block++) {
        for (int k = 0; k < 4; k++) {
            const __m128i next = _mm_loadu_si128((const void *)(blocks + FCRF_CRC_BLOCK * block + 16 * k));
            const __m128i low = _mm_clmulepi64_si128(lanes[k], onward, 0x00);
            const __m128i high = _mm_clmulepi64_si128(lanes[k], onward, 0x11);
            lanes[k] = _mm_xor_si128(_mm_xor_si128(low, next), high);
        }
    }
    for (int k = 0; k < 4; k++) {
        _mm_storeu_si128((void *)(folded + 16 * k), lanes[k]);
    }
}
#else
int fcrf_can_fold_crc(void) { return 0; }

void fcrf_fold_crc(const char *blocks, int64_t n_blocks, uint32_t so_far, char *folded) {
    (void)blocks, (void)n_blocks, (void)so_far, (void)folded;
}
#endif
