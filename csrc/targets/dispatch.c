/* Which kernels this processor and operating system can run. */
#include "platform.h"

#ifdef FCRF_X86
#include "x86.h"

static int has_all(uint64_t bits, uint64_t wanted) { return (bits & wanted) == wanted; }

/* An instruction set is usable if the processor has it, and the operating system saves its registers. */
static int list_vector_kernels(const fcrf_kernels **found) {
    enum {
        EAX,
        EBX,
        ECX
    };
    const uint64_t fma_osxsave_avx = 1u << 12 | 1u << 27 | 1u << 28;
    const uint64_t avx2 = 1u << 5;
    const uint64_t avx512f = 1u << 16;
    const uint64_t ymm_state = 0x06;
    const uint64_t zmm_state = 0xe6;
    unsigned registers[4];
    int count = 0;

    cpuid(0, registers);
    if (registers[EAX] < 7) {
        return 0;
    }
    cpuid(1, registers);
    if (!has_all(registers[ECX], fma_osxsave_avx)) {
        return 0;
    }
    cpuid(7, registers);
    if (has_all(registers[EBX], avx2 | avx512f) && has_all(saved_registers(), zmm_state)) {
        found[count++] = &fcrf_avx512;
    }
    if (has_all(registers[EBX], avx2) && has_all(saved_registers(), ymm_state)) {
        found[count++] = &fcrf_avx2;
    }
    return count;
}
#elif defined(FCRF_ARM)
static int list_vector_kernels(const fcrf_kernels **found) {
    found[0] = &fcrf_neon;
    return 1;
}
#else
static int list_vector_kernels(const fcrf_kernels **found) {
    (void)found;
    return 0;
}
#endif

const fcrf_kernels *fcrf_available(int index) {
    const fcrf_kernels *found[3];
    int count = list_vector_kernels(found);
    found[count++] = &fcrf_portable;
    return index >= 0 && index < count ? found[index] : NULL;
}
