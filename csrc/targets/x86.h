/* Asking an x86 processor what it can do. */
#ifndef FASTCRF_X86_H
#define FASTCRF_X86_H

#include <stdint.h>

#ifdef _MSC_VER
#include <intrin.h>
static inline void cpuid(unsigned leaf, unsigned registers[4]) { __cpuidex((int *)registers, (int)leaf, 0); }
static inline uint64_t saved_registers(void) { return _xgetbv(0); }
#else
#include <cpuid.h>
static inline void cpuid(unsigned leaf, unsigned registers[4]) {
    __cpuid_count(leaf, 0, registers[0], registers[1], registers[2], registers[3]);
}
static inline uint64_t saved_registers(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return (uint64_t)high << 32 | low;
}
#endif

#endif
