#pragma once

// Marks what the library exports to its adapters. Everything else is hidden.
#define ROI_API __attribute__((visibility("default")))

// ROI_HD marks inline code that serves host and device alike.
#ifdef __CUDACC__
#define ROI_HD __host__ __device__ __forceinline__
#define ROI_UNROLL _Pragma("unroll")
#else
#define ROI_HD inline __attribute__((always_inline))
#define ROI_UNROLL _Pragma("GCC unroll 16")
#endif
