/* The kernels for AVX2 with FMA. A pragma turns it on for this file alone, so all files share their flags. */
#include "platform.h"

#ifdef FCRF_X86
#include <immintrin.h>

#include "../simd/base.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx2,fma")
#endif

#include "../simd/avx2.h"
#include "all_kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif

const fcrf_kernels fcrf_avx2 = KERNEL_TABLE("avx2");
#endif
