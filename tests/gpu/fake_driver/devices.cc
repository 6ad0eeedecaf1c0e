// What the fake driver says of itself. Its GPUs have the figures of an A100.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <library_types.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <string>

#include "tests/gpu/fake_driver/machine.h"
#include "tests/harness/fake_gpu.h"

namespace {

constexpr char kName[] = "Fake GPU";

int Attribute(CUdevice_attribute attribute) {
  static const std::map<CUdevice_attribute, int> known = {
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'410'000},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, emulation::Capability() / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, emulation::Capability() % 10},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
      {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 40 << 20},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 32},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 65535},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 163 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 164 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1'215'000},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 108},
      {CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
  };
  return known.count(attribute) ? known.at(attribute) : 0;
}

}  // namespace

CUresult cuGetProcAddress(const char* name, void** function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult*) {
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW);
  *function = dlsym(self, (std::string(name) + "_v2").c_str());
  if (!*function) *function = dlsym(self, name);
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuDriverGetVersion(int* version) { return Give(version, emulation::DriverVersion()); }
CUresult cuDeviceGetCount(int* count) { return Give(count, kDevices); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return Give(device, ordinal); }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) { return Give(can, 1); }
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, kName);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
  std::snprintf(id, size, "0000:0%d:00.0", device);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid(CUuuid* id, CUdevice device) {
  std::memset(id, device + 1, sizeof *id);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return Give(value, Attribute(attribute));
}
CUresult cuGetErrorName(CUresult, const char** name) { return Give(name, kName); }
CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

cudaError_t cudaGetDeviceCount(int* count) { return cudaError_t(cuDeviceGetCount(count)); }
cudaError_t cudaDriverGetVersion(int* version) { return cudaError_t(cuDriverGetVersion(version)); }
cudaError_t cudaRuntimeGetVersion(int* version) { return Give(version, CUDART_VERSION); }
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  return Give(value, Attribute(CUdevice_attribute(attribute)));
}
const char* cudaGetErrorName(cudaError_t) { return kName; }
const char* cudaGetErrorString(cudaError_t) { return kName; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* chip, int device) {
  *chip = {};
  cuDeviceGetName(chip->name, sizeof chip->name, device);
  cuDeviceTotalMem(&chip->totalGlobalMem, device);
  chip->major = Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  chip->minor = Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  chip->multiProcessorCount = Attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  chip->maxThreadsPerBlock = Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  chip->maxThreadsPerMultiProcessor = Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  chip->sharedMemPerBlock = Attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  chip->warpSize = Attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  for (int axis = 0; axis < 3; ++axis) {
    chip->maxThreadsDim[axis] = Attribute(CUdevice_attribute(cudaDevAttrMaxBlockDimX + axis));
    chip->maxGridSize[axis] = Attribute(CUdevice_attribute(cudaDevAttrMaxGridDimX + axis));
  }
  return cudaSuccess;
}

// TensorFlow takes no GPU without cuDNN, of its own major version and at least its minor one.
extern "C" size_t cudnnGetVersion() { return 99900; }
extern "C" size_t cudnnGetCudartVersion() { return CUDART_VERSION; }
extern "C" int cudnnGetProperty(libraryPropertyType part, int* value) {
  return Give(value, part == MAJOR_VERSION ? 9 : 99);
}
