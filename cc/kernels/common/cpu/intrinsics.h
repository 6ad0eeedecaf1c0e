// The CPU's intrinsics.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__x86_64__)
#include <emmintrin.h>  // SSE2 alone, which is parsed much sooner.
#endif
