// What the threads of a block do together. All of them must make the call.
#pragma once

#include "cc/kernels/cuda/launch.h"

namespace roi {

// Stores the totals of each thread's four sums. The tree is fixed, so the bits are too.
template <typename Real>
__device__ void StoreBlockSums(const Real (&sums)[4], Real scale, Real* totals) {
  __shared__ Real partial[4][kThreads];
  const int thread = threadIdx.x;
  ROI_UNROLL for (int k = 0; k < 4; ++k) partial[k][thread] = sums[k];
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (thread >= half) continue;
    ROI_UNROLL for (int k = 0; k < 4; ++k) partial[k][thread] += partial[k][thread + half];
  }
  if (thread > 0) return;
  ROI_UNROLL for (int k = 0; k < 4; ++k) totals[k] = partial[k][0] * scale;
}

// Lists the threads for which `chosen` holds, in order, in shared memory. Returns their number.
__device__ inline int ListThreads(bool chosen, int* list) {
  constexpr int kWords = kThreads / 32;
  __shared__ unsigned votes[kWords];
  const int thread = threadIdx.x, word = thread / 32;
  const unsigned bit = 1u << thread % 32;
  if (thread < kWords) votes[thread] = 0;
  __syncthreads();
  if (chosen) atomicOr(&votes[word], bit);
  __syncthreads();
  int count = 0;
  ROI_UNROLL for (int w = 0; w < kWords; ++w) {
    if (chosen && w == word) list[count + __popc(votes[w] & (bit - 1))] = thread;
    count += __popc(votes[w]);
  }
  __syncthreads();
  return count;
}

}  // namespace roi
