// What the 32 threads of a warp do together. All of them must make the call.
#pragma once

#include "cc/kernels/common/cuda/launch.h"

#ifdef __CUDACC__
#include <cub/warp/warp_reduce.cuh>
#define ROI_HAS_WARP_MINIMUM true
#endif

namespace roi {

constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = ~0u;

// The value of one member of this thread's team. A team is `members` successive threads.
template <int members, typename T>
__device__ __forceinline__ T FromMember(T value, int member) {
  return members == 1 ? value : __shfl_sync(kWholeWarp, value, member, members);
}

// Adds up four sums over each team of 4 or 8, and gives member m the total of sum m % 4. The first
// two exchanges each halve the sums that a thread holds, so this takes 4 shuffles and not 12.
template <typename Real>
__device__ __forceinline__ Real SumFourOverTeam(const Real (&sums)[4], int members) {
  const auto halve = [](Real first, Real second, int bit) {
    const bool keeps_second = threadIdx.x & bit;
    return (keeps_second ? second : first) +
           __shfl_xor_sync(kWholeWarp, keeps_second ? first : second, bit);
  };
  const Real low = halve(sums[0], sums[1], 1), high = halve(sums[2], sums[3], 1);
  const Real sum = halve(low, high, 2), other = __shfl_xor_sync(kWholeWarp, sum, 4);
  return members == 8 ? sum + other : sum;
}

// Joins the parts of all threads, for every thread.
template <typename Part, typename Join>
__device__ Part JoinOverWarp(Part own, Join join) {
  __shared__ typename cub::WarpReduce<Part>::TempStorage storage[kThreads / kWarp];
  const Part all = cub::WarpReduce<Part>(storage[threadIdx.x / kWarp]).Reduce(own, join);
  return cub::ShuffleIndex<kWarp>(all, 0, kWholeWarp);
}

// Ampere and later chips have one instruction for this.
__device__ __forceinline__ unsigned LeastOfWarp(unsigned value) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
  if (ROI_HAS_WARP_MINIMUM) return __reduce_min_sync(kWholeWarp, value);
#endif
  return JoinOverWarp(value, [](unsigned a, unsigned b) { return Min(a, b); });
}

}  // namespace roi
