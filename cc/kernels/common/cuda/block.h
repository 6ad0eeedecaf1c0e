// What the threads of a block do together. All of them must make the call.
#pragma once

#include "cc/kernels/common/cuda/launch.h"

namespace roi {

// Adds up a few sums over each team of `members` threads that are `stride` apart, both powers of
// two. The first member gets the totals. The tree is fixed, so the bits are too.
template <typename Real, int count>
__device__ void SumOverTeams(Real (&sums)[count], int members, int stride) {
  __shared__ Real partial[count][kThreads];
  const int thread = threadIdx.x, member = thread / stride & (members - 1);
  for (int half = members / 2; half > 0; half /= 2) {
    if (member >= half && member < 2 * half) {
      ROI_UNROLL for (int k = 0; k < count; ++k) partial[k][thread] = sums[k];
    }
    __syncthreads();
    if (member >= half) continue;
    ROI_UNROLL for (int k = 0; k < count; ++k) sums[k] += partial[k][thread + half * stride];
  }
}

}  // namespace roi
