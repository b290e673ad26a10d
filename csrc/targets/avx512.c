/* The kernels for AVX-512. A pragma turns it on for this file alone, so all files share their flags. */
#include "platform.h"

#ifdef FCRF_X86
#include <immintrin.h>

#include "../simd/base.h"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx2,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx512f,avx2,fma")
#endif

#include "../simd/avx512.h"
#include "all_kernels.h"

#if defined(__clang__)
#pragma clang attribute pop
#endif

const fcrf_kernels fcrf_avx512 = KERNEL_TABLE("avx512");
#endif
