// Reductions over a warp. They are not in warp.h, so that its users need not compile CUB.
#pragma once

#include "cc/kernels/common/cuda/warp.h"

#ifdef __CUDACC__
#include <cub/warp/warp_reduce.cuh>
#define ROI_HAS_WARP_MINIMUM true
#endif

namespace roi {

// Joins the parts of all threads, for every thread.
template <typename Part, typename Join>
__device__ Part JoinOverWarp(Part own, Join join) {
  __shared__ typename cub::WarpReduce<Part>::TempStorage storage[kThreads / kWarp];
  const Part all = cub::WarpReduce<Part>(storage[threadIdx.x / kWarp]).Reduce(own, join);
  return cub::ShuffleIndex<kWarp>(all, 0, kWholeWarp);
}

// The least value in the warp, for every thread. Ampere and later chips have an instruction for it.
__device__ __forceinline__ unsigned LeastOfWarp(unsigned value) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  if (ROI_HAS_WARP_MINIMUM) return __reduce_min_sync(kWholeWarp, value);
#endif
  return JoinOverWarp(value, [](unsigned a, unsigned b) { return Min(a, b); });
}

}  // namespace roi
