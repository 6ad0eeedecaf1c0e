// Memory, copies and a clock for the harness, on the host or on a real GPU.
#pragma once

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <memory>
#include <thread>
#include <vector>

#ifdef HARNESS_WITH_GPU
#include <cuda_runtime_api.h>
#endif

namespace harness {

// Absurd in every type, so an element that a kernel leaves out cannot pass for a result.
constexpr char kPoison = 0x7b;

// Exactly as large as asked, so that a sanitizer sees the first stray byte. Null on failure.
class Memory {
 public:
  virtual ~Memory() = default;
  virtual std::shared_ptr<char> Allocate(size_t bytes) {
    void* memory;
    if (posix_memalign(&memory, 64, bytes) != 0) return nullptr;  // As TensorFlow aligns.
    return {static_cast<char*>(memset(memory, kPoison, bytes)), free};
  }
  virtual void Copy(const char* from, size_t bytes, char* to) { std::copy_n(from, bytes, to); }

  // Lets the work that follows queue up, so that the host's pace is not in its time.
  virtual void Pause() {}

  // Runs `work` to its end.
  virtual double Milliseconds(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
        .count();
  }
};

#ifdef HARNESS_WITH_GPU
class GpuMemory : public Memory {
 public:
  std::shared_ptr<char> Allocate(size_t bytes) override {
    void* memory = nullptr;
    if (bytes == 0) return nullptr;
    Check(cudaMalloc(&memory, bytes));
    Check(cudaMemset(memory, kPoison, bytes));
    return {static_cast<char*>(memory), cudaFree};
  }
  void Copy(const char* from, size_t bytes, char* to) override {
    if (bytes > 0) Check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  }

  void Pause() override {
    const auto sleep = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(50)); };
    Check(cudaLaunchHostFunc(nullptr, sleep, nullptr));
  }

  double Milliseconds(const std::function<void()>& work) override {
    cudaEvent_t start, stop;
    Check(cudaEventCreate(&start));
    Check(cudaEventCreate(&stop));
    Check(cudaEventRecord(start));
    work();
    Check(cudaEventRecord(stop));
    Check(cudaEventSynchronize(stop));
    float elapsed;
    Check(cudaEventElapsedTime(&elapsed, start, stop));
    Check(cudaEventDestroy(start));
    Check(cudaEventDestroy(stop));
    return elapsed;
  }

 private:
  static void Check(cudaError_t error) {
    if (error == cudaSuccess) return;
    std::cerr << "CUDA: " << cudaGetErrorString(error) << "\n";
    std::exit(1);
  }
};
#else
using GpuMemory = Memory;
#endif

}  // namespace harness
