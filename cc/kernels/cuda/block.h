// What the threads of a block do together. All of them must make the call.
#pragma once

#include "cc/kernels/cuda/launch.h"

namespace roi {

// Adds up four sums over each team of `members` threads that are `stride` apart, both powers of
// two. The first member gets the totals. The tree is fixed, so the bits are too.
template <typename Real>
__device__ void SumOverTeams(Real (&sums)[4], int members, int stride) {
  __shared__ Real partial[4][kThreads];
  const int thread = threadIdx.x, member = thread / stride & (members - 1);
  for (int half = members / 2; half > 0; half /= 2) {
    if (member >= half && member < 2 * half) {
      ROI_UNROLL for (int k = 0; k < 4; ++k) partial[k][thread] = sums[k];
    }
    __syncthreads();
    if (member >= half) continue;
    ROI_UNROLL for (int k = 0; k < 4; ++k) sums[k] += partial[k][thread + half * stride];
  }
}

// Sets `starts[thread]`, in shared memory, to the sum of the counts of all earlier threads. Returns
// the sum of all.
__device__ inline int64_t ExclusiveSum(int count, int64_t* starts) {
  constexpr int kSide = 16;
  static_assert(kSide * kSide == kThreads);
  __shared__ int counts[kSide][kSide + 1];  // The extra column spreads the rows over the banks.
  __shared__ int64_t row_sums[kSide];
  const int thread = threadIdx.x, row = thread / kSide, column = thread % kSide;
  counts[row][column] = count;
  __syncthreads();
  if (thread < kSide) {
    int64_t sum = 0;
    ROI_UNROLL for (int k = 0; k < kSide; ++k) sum += counts[thread][k];
    row_sums[thread] = sum;
  }
  __syncthreads();
  int64_t start = 0, total = 0;
  ROI_UNROLL for (int k = 0; k < kSide; ++k) {
    start += (k < row) * row_sums[k] + (k < column) * counts[row][k];
    total += row_sums[k];
  }
  starts[thread] = start;
  __syncthreads();
  return total;
}

}  // namespace roi
