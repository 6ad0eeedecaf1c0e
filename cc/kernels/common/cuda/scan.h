// A prefix sum over the threads of a block.
#pragma once

#include "cc/kernels/common/cuda/launch.h"

#ifdef __CUDACC__
#include <cub/block/block_scan.cuh>
#endif

namespace roi {

// Sets `starts[thread]`, in shared memory, to the sum of the counts of all earlier threads. Returns
// the sum of all. All threads of the block must make the call.
__device__ inline int64_t ExclusiveSum(int64_t count, int64_t* starts) {
  using Scan = cub::BlockScan<int64_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  int64_t start, total;
  Scan(storage).ExclusiveSum(count, start, total);
  starts[threadIdx.x] = start;
  __syncthreads();
  return total;
}

}  // namespace roi
