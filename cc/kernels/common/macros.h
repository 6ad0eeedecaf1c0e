// Compiler attributes, spelt once for g++ and nvcc.
#pragma once

// Marks what the library exports to its adapters. Everything else is hidden.
#define ROI_API __attribute__((visibility("default")))

// ROI_HD marks inline code that serves host and device alike.
// ROI_COLD marks such code that seldom runs. ROI_OUT_OF_LINE marks code that is too long for g++ to
// repeat. A GPU inlines it, as a call would put its arguments in memory.
// ROI_ROLLED marks a loop that would need too many of a GPU's registers if nvcc unrolled it.
// ROI_VECTORIZED marks a short loop that g++ would unroll before it could vectorize it.
#ifdef __CUDACC__
#define ROI_HD __host__ __device__ __forceinline__
#define ROI_COLD __host__ __device__ __noinline__
#define ROI_OUT_OF_LINE ROI_HD
#define ROI_UNROLL _Pragma("unroll")
#define ROI_ROLLED _Pragma("unroll 1")
#else
#ifdef __OPTIMIZE__
#define ROI_HD inline __attribute__((always_inline))
#else
#define ROI_HD inline  // Sanitizers would otherwise instrument every copy.
#endif
#define ROI_COLD __attribute__((cold, noinline))
#define ROI_OUT_OF_LINE __attribute__((noinline))
#define ROI_UNROLL _Pragma("GCC unroll 16")
#define ROI_ROLLED
#define ROI_VECTORIZED _Pragma("GCC unroll 1")
#endif
