// The few calls of CUDA's runtime that the kernels make. They answer as for a build by nvcc 13, on
// the fake GPU.
#pragma once

#include "tests/harness/fake_gpu.h"

#define CUDART_VERSION 13000

using cudaStream_t = void*;

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInsufficientDriver = 35,
  cudaErrorCallRequiresNewerDriver = 36,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorUnsupportedPtxVersion = 222,
};

enum cudaDeviceAttr {
  cudaDevAttrComputeCapabilityMajor = 75,
  cudaDevAttrComputeCapabilityMinor = 76,
};

namespace emulation {

inline cudaError_t LaunchError() {
  if (DriverVersion() < CUDART_VERSION) return cudaErrorInsufficientDriver;
  return Capability() < 75 ? cudaErrorNoKernelImageForDevice : cudaSuccess;
}

// In a namespace, to keep them apart from the fake driver's functions of the same names.
namespace runtime {

inline const char* cudaGetErrorString(cudaError_t) { return "an emulated error"; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(void*) { return cudaSuccess; }

inline cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}
inline cudaError_t cudaDriverGetVersion(int* version) {
  *version = DriverVersion();
  return cudaSuccess;
}
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor ? Capability() / 10 : Capability() % 10;
  return cudaSuccess;
}

}  // namespace runtime
}  // namespace emulation

using namespace emulation::runtime;
