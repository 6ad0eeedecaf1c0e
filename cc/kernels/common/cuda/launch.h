// Every kernel starts here. With g++, tests/harness/cuda_emulation.h stands in for the device.
#pragma once

#include "cc/kernels/common/backend.h"
#include "cc/kernels/common/divide.h"

namespace roi {

constexpr int kThreads = 256;
constexpr int64_t kBlocksToFillDevice = 1024;

// Throws with the cause of an error, and with its remedy if there is one.
void CheckLaunch(cudaError_t error);

#ifdef __CUDACC__
inline int64_t MostBlocks() { return 1 << 20; }

// `synchronises` tells the emulation whether the threads of a block must run side by side.
template <bool synchronises, typename Body>
cudaError_t Launch(void (*kernel)(int64_t, Body), int64_t blocks, Context& context, int64_t count,
                   const Body& body) {
  void* arguments[] = {&count, const_cast<Body*>(&body)};
  return cudaLaunchKernel(kernel, dim3(blocks), dim3(kThreads), arguments, 0,
                          static_cast<cudaStream_t>(context.stream));
}
#endif

// This lets a body index the arrays that it holds without a copy for each thread. Pascal lacks it.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define ROI_GRID_CONSTANT
#else
#define ROI_GRID_CONSTANT __grid_constant__
#endif

// A grid-stride loop over tasks, each for a block, or over items, each for a thread.
template <bool of_tasks, typename Body>
__device__ __forceinline__ void LoopOverGrid(int64_t count, const Body& body) {
  constexpr int64_t kOfBlock = of_tasks ? 1 : kThreads;
  for (int64_t k = blockIdx.x * kOfBlock + threadIdx.x * !of_tasks; k < count;
       k += gridDim.x * kOfBlock) {
    body(k);
    if (of_tasks) __syncthreads();  // The next task uses the same shared memory.
  }
}

// Declares a `Name` for ForEachItem or ForEachTask. Profilers show the launch as `<name>_kernel`.
#define ROI_KERNEL_NAME(name)                                           \
  template <bool of_tasks, int resident, typename Body>                 \
  __global__ void __launch_bounds__(kThreads, resident)                 \
      name##_kernel(int64_t count, const ROI_GRID_CONSTANT Body body) { \
    LoopOverGrid<of_tasks>(count, body);                                \
  }                                                                     \
  struct name {                                                         \
    template <bool of_tasks, int resident, typename Body>               \
    static auto Kernel() {                                              \
      return name##_kernel<of_tasks, resident, Body>;                   \
    }                                                                   \
  }

// One thread calls `body(item)` for each item. At least `resident` blocks fit on a multiprocessor,
// which limits a thread's registers: to 128 with 2, to 80 with 3, and to 64 with 4.
template <typename Name, int resident = 2, typename Body>
void ForEachItem(Context& context, int64_t count, const Body& body) {
  if (count == 0) return;
  CheckLaunch(Launch<false>(Name::template Kernel<false, resident, Body>(),
                            Min(CeilDiv(count, kThreads), MostBlocks()), context, count, body));
}

// All threads of one block call `body(task)` for each task. Barriers and shuffles need this.
template <typename Name, int resident = 2, typename Body>
void ForEachTask(Context& context, int64_t count, const Body& body) {
  if (count == 0) return;
  CheckLaunch(Launch<true>(Name::template Kernel<true, resident, Body>(), Min(count, MostBlocks()),
                           context, count, body));
}

}  // namespace roi
