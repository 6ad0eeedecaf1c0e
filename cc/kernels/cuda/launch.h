// Every kernel starts here. With g++, tests/harness/cuda_emulation.h stands in for the device.
#pragma once

#include "cc/kernels/core/backend.h"

namespace roi {

constexpr int kThreads = 256;

#ifdef __CUDACC__
// `synchronises` tells the emulation whether the threads of a block must run side by side.
template <bool synchronises, typename Body>
void Launch(void (*kernel)(int64_t, Body), int64_t blocks, int threads, Context& context,
            int64_t count, const Body& body) {
  constexpr int64_t kMostBlocks = 1 << 20;
  void* arguments[] = {&count, const_cast<Body*>(&body)};
  const cudaError_t error =
      cudaLaunchKernel(kernel, dim3(Min(blocks, kMostBlocks)), dim3(threads), arguments, 0,
                       static_cast<cudaStream_t>(context.stream));
  if (error != cudaSuccess) Fail(Fault::kDevice, "CUDA launch failed: ", cudaGetErrorString(error));
}
#endif

// __grid_constant__ lets a body index the arrays that it holds without a copy for each thread.
template <typename Body>
__global__ void __launch_bounds__(kThreads, 2)
    ItemKernel(int64_t count, const __grid_constant__ Body body) {
  const int64_t step = int64_t{gridDim.x} * kThreads;
  for (int64_t item = int64_t{blockIdx.x} * kThreads + threadIdx.x; item < count; item += step) {
    body(item);
  }
}

template <typename Body>
__global__ void __launch_bounds__(kThreads, 2)
    TaskKernel(int64_t count, const __grid_constant__ Body body) {
  for (int64_t task = blockIdx.x; task < count; task += gridDim.x) {
    body(task);
    __syncthreads();  // The next task uses the same shared memory.
  }
}

// One thread calls `body(item)` for each item.
template <typename Body>
void ForEachItem(Context& context, int64_t count, const Body& body) {
  if (count == 0) return;
  Launch<false>(ItemKernel<Body>, CeilDiv(count, kThreads), kThreads, context, count, body);
}

// All threads of one block call `body(task)` for each task.
template <typename Body>
void ForEachTask(Context& context, int64_t count, const Body& body) {
  if (count == 0) return;
  Launch<true>(TaskKernel<Body>, count, kThreads, context, count, body);
}

// Takes the last, fastest digit off a flat index.
template <typename Index, typename Base>
ROI_HD Base TakeDigit(Index& index, Base base) {
  const Base digit = index % base;
  index /= base;
  return digit;
}

}  // namespace roi
