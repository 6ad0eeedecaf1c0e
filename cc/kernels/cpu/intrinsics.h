// The CPU's intrinsics.
#pragma once

#ifdef __AVX2__
// GCC 12 takes the undefined lanes in its own AVX-512 header for a mistake.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__x86_64__)
#include <emmintrin.h>  // SSE2 alone, which is parsed much sooner.
#endif
