// What the 32 threads of a warp do together. All of them must make the call.
#pragma once

#include "cc/kernels/common/cuda/launch.h"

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

}  // namespace roi
