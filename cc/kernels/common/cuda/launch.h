// Every kernel starts here. With g++, tests/harness/cuda_emulation.h stands in for the device.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/divide.h"

namespace roi {

constexpr int kThreads = 256;
constexpr int64_t kMostBlocks = 1 << 20;
constexpr int64_t kBlocksToFillDevice = 1024;

// Throws with the cause of an error, and with its remedy if there is one.
void CheckLaunch(cudaError_t error);

#ifdef __CUDACC__
// `synchronises` tells the emulation whether the threads of a block must run side by side.
template <bool synchronises, typename Body>
cudaError_t Launch(void (*kernel)(int64_t, Body), int64_t blocks, int threads, Context& context,
                   int64_t count, const Body& body) {
  void* arguments[] = {&count, const_cast<Body*>(&body)};
  return cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), arguments, 0,
                          static_cast<cudaStream_t>(context.stream));
}
#endif

// This lets a body index the arrays that it holds without a copy for each thread. Pascal lacks it.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define ROI_GRID_CONSTANT
#else
#define ROI_GRID_CONSTANT __grid_constant__
#endif

template <int resident, typename Body>
__global__ void __launch_bounds__(kThreads, resident)
    ItemKernel(int64_t count, const ROI_GRID_CONSTANT Body body) {
  const int64_t step = int64_t{gridDim.x} * kThreads;
  for (int64_t item = int64_t{blockIdx.x} * kThreads + threadIdx.x; item < count; item += step) {
    body(item);
  }
}

template <int resident, typename Body>
__global__ void __launch_bounds__(kThreads, resident)
    TaskKernel(int64_t count, const ROI_GRID_CONSTANT Body body) {
  for (int64_t task = blockIdx.x; task < count; task += gridDim.x) {
    body(task);
    __syncthreads();  // The next task uses the same shared memory.
  }
}

// One thread calls `body(item)` for each item. At least `resident` blocks fit on a multiprocessor,
// which limits a thread's registers.
template <int resident = 2, typename Body>
void ForEachItem(Context& context, int64_t count, const Body& body) {
  if (count == 0) return;
  const int64_t blocks = Min(CeilDiv(count, kThreads), kMostBlocks);
  CheckLaunch(Launch<false>(ItemKernel<resident, Body>, blocks, kThreads, context, count, body));
}

// All threads of one block call `body(task)` for each task.
template <int resident = 2, typename Body>
void ForEachTask(Context& context, int64_t count, const Body& body) {
  if (count == 0) return;
  const int64_t blocks = Min(count, kMostBlocks);
  CheckLaunch(Launch<true>(TaskKernel<resident, Body>, blocks, kThreads, context, count, body));
}

}  // namespace roi
