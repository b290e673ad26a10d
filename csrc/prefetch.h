/* Asks for a line of the cache ahead of its use. PREFETCH_FAR brings it only into the second cache. */
#ifndef FASTCRF_PREFETCH_H
#define FASTCRF_PREFETCH_H

#if !defined(_MSC_VER)
#define PREFETCH(address) __builtin_prefetch(address)
#define PREFETCH_FAR(address) __builtin_prefetch(address, 0, 2)
#elif defined(_M_ARM64)
#include <intrin.h>
#define PREFETCH(address) __prefetch(address)
#define PREFETCH_FAR PREFETCH
#else
#include <xmmintrin.h>
#define PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#define PREFETCH_FAR(address) _mm_prefetch((const char *)(address), _MM_HINT_T1)
#endif

#endif
