// The fake driver's contexts and streams. It skips TensorFlow's and XLA's own kernels, and notes
// only which stream they were meant for.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <vector>

#include "tests/gpu/fake_driver/machine.h"

CUstream fake_stream_of_last_kernel;

namespace {

CUctx_st contexts[kDevices] = {{0}, {1}};
thread_local CUcontext current;
thread_local std::vector<CUcontext> pushed;

// For an object that only needs an address of its own.
template <typename Handle>
CUresult Create(Handle* handle) {
  return Give(handle, reinterpret_cast<Handle>(new char));
}

CUresult Skip(CUstream stream) { return Give(&fake_stream_of_last_kernel, stream); }

}  // namespace

int fake_current_device() { return current ? current->device : kHost; }

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return Give(context, &contexts[device]);
}
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* active) {
  *flags = 0;
  return Give(active, 0);
}
CUresult cuCtxGetCurrent(CUcontext* context) { return Give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return Give(&current, context); }
CUresult cuCtxPushCurrent(CUcontext context) {
  pushed.push_back(current);
  return cuCtxSetCurrent(context);
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  if (context) *context = current;
  current = pushed.back();
  pushed.pop_back();
  return CUDA_SUCCESS;
}
CUresult cuCtxGetDevice(CUdevice* device) {
  if (!current) return CUDA_ERROR_INVALID_CONTEXT;
  return Give(device, current->device);
}
cudaError_t cudaSetDevice(int device) { return Give(&current, &contexts[device]); }
cudaError_t cudaGetDevice(int* device) { return Give(device, current ? current->device : 0); }

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = 0;
  return CUDA_SUCCESS;
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return cudaError_t(cuCtxGetStreamPriorityRange(least, greatest));
}
CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return Give(stream, new CUstream_st{current->device});
}
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return cuDevicePrimaryCtxRetain(context, stream->device);
}
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  return Give(status, CU_STREAM_CAPTURE_STATUS_NONE);
}
CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* data) {
  function(data);
  return CUDA_SUCCESS;
}
CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback function, void* data, unsigned) {
  function(stream, CUDA_SUCCESS, data);
  return CUDA_SUCCESS;
}
CUresult cuEventCreate(CUevent* event, unsigned) { return Create(event); }
CUresult cuEventElapsedTime(float* milliseconds, CUevent, CUevent) { return Give(milliseconds, 1); }

CUresult cuModuleLoadData(CUmodule* module, const void*) { return Create(module); }
CUresult cuModuleLoadFatBinary(CUmodule* module, const void*) { return Create(module); }
CUresult cuModuleLoadDataEx(CUmodule* module, const void*, unsigned, CUjit_option*, void**) {
  return Create(module);
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  return Create(function);
}
cudaError_t cudaGetFuncBySymbol(CUfunction* function, const void*) {
  return cudaError_t(Create(function));
}
// XLA copies its constants here, and the fake driver cannot read their size from the module.
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule, const char*) {
  constexpr size_t kRoom = 1 << 16;
  if (bytes) *bytes = kRoom;
  return cuMemAlloc(address, kRoom);
}
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  return Give(value, attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  attributes->sharedSizeBytes = 0;
  return Give(&attributes->maxThreadsPerBlock, 1024);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction, int, size_t,
                                                              unsigned) {
  return Give(blocks, 2);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  return Give(blocks, 2);
}

CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        unsigned, CUstream stream, void**, void**) {
  return Skip(stream);
}
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction, void**, void**) {
  return Skip(config->hStream);
}
cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, CUstream stream) {
  return cudaError_t(Skip(stream));
}

extern "C" {

void** __cudaRegisterFatBinary(void*) { return new void*; }
int cudnnCreate(void** handle) { return Create(handle); }
int cublasCreate_v2(void** handle) { return Create(handle); }
int cublasLtCreate(void** handle) { return Create(handle); }
}
