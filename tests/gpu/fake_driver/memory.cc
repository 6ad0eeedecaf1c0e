// The memory of the fake GPUs, and copies to and from it.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "tests/gpu/fake_driver/machine.h"

int64_t fake_bytes_to_host, fake_bytes_reserved;

namespace {

constexpr size_t kDeviceBytes = size_t{8} << 30, kPage = 2 << 20;

char* MapAllDevices(int access) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  return static_cast<char*>(mmap(nullptr, kDevices * kDeviceBytes, access, flags, -1, 0));
}

char* const addresses = MapAllDevices(PROT_NONE);
char* const contents = MapAllDevices(PROT_READ | PROT_WRITE);
std::atomic<size_t> used[kDevices];

void* Pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }
bool OnDevice(const void* address) { return fake_device_of(address) != kHost; }

CUresult Copy(void* to, const void* from, size_t bytes) {
  if (OnDevice(from) && !OnDevice(to)) __sync_fetch_and_add(&fake_bytes_to_host, bytes);
  std::memmove(fake_contents(to), fake_contents(from), bytes);
  return CUDA_SUCCESS;
}

// A real driver refuses a pointer of the wrong kind too.
CUresult Copy(void* to, bool to_device, const void* from, bool from_device, size_t bytes) {
  const bool as_stated = OnDevice(to) == to_device && OnDevice(from) == from_device;
  return as_stated || bytes == 0 ? Copy(to, from, bytes) : CUDA_ERROR_INVALID_VALUE;
}

template <typename T>
CUresult Fill(CUdeviceptr to, T value, size_t count) {
  std::fill_n(static_cast<T*>(fake_contents(Pointer(to))), count, value);
  return CUDA_SUCCESS;
}

}  // namespace

int fake_device_of(const void* address) {
  const size_t offset = uintptr_t(address) - uintptr_t(addresses);
  return offset < kDevices * kDeviceBytes ? offset / kDeviceBytes : kHost;
}

void* fake_contents(const void* address) {
  if (!OnDevice(address)) return const_cast<void*>(address);
  return contents + (static_cast<const char*>(address) - addresses);
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) { return Give(bytes, kDeviceBytes); }

// Addresses are never reused, so half of them are kept in hand.
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *free = kDeviceBytes / 2;
  return cuDeviceTotalMem(total, 0);
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  const int device = fake_current_device();
  if (device == kHost) return CUDA_ERROR_INVALID_CONTEXT;
  const size_t start = used[device].fetch_add((bytes + 511) / 512 * 512);
  if (start + bytes > kDeviceBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  __sync_fetch_and_add(&fake_bytes_reserved, bytes);
  *address = CUdeviceptr(addresses + device * kDeviceBytes + start);
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long) {
  const CUresult result = cuMemAlloc(address, bytes + kPage);
  *address = (*address + kPage - 1) / kPage * kPage;
  return result;
}

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  return Give(bytes, kPage);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t, const CUmemAllocationProp*,
                     unsigned long long) {
  static std::atomic<int> count;
  return Give(handle, ++count);
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  return posix_memalign(address, 4096, bytes) ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* address) {
  std::free(address);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const int device = fake_device_of(Pointer(address));
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return cuDevicePrimaryCtxRetain(static_cast<CUcontext*>(value), std::max(device, 0));
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      *static_cast<int*>(value) = device == kHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return Give(static_cast<int*>(value), device);
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return Copy(Pointer(to), true, from, false, bytes);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return Copy(to, false, Pointer(from), true, bytes);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return Copy(Pointer(to), true, Pointer(from), true, bytes);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream) {
  return cuMemcpyHtoD(to, from, bytes);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream) {
  return cuMemcpyDtoH(to, from, bytes);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  return cuMemcpyDtoD(to, from, bytes);
}
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
                           CUstream) {
  return cuMemcpyDtoD(to, from, bytes);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
  return Copy(Pointer(to), Pointer(from), bytes);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, CUstream) {
  return cudaError_t(Copy(to, from, bytes));
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return Fill(to, value, count);
}
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return Fill(to, value, count);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream) {
  return Fill(to, value, count);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream) {
  return Fill(to, value, count);
}
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, CUstream) {
  return cudaError_t(cuMemsetD8(CUdeviceptr(to), value, bytes));
}
