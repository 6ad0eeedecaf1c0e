// Whether kernels can launch, and what to do if they cannot.
#include <future>

#include "cc/kernels/common/cuda/launch.h"
#include "cc/kernels/common/cuda/probe.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(do_nothing);

constexpr char kGetNvcc12[] = "get nvcc 12 with `conda install -c conda-forge cuda-nvcc=12`";
constexpr char kReinstall[] =
    "`TF_ROI_OPS_CUDA=1 pip install --force-reinstall --no-deps --no-cache-dir <source>`.";

std::string VersionName(int version) { return Text(version / 1000, ".", version % 1000 / 10); }

std::string OldDriver() {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) return "there is no NVIDIA driver. Install one, and check with `nvidia-smi`.";
  const bool by_a_release = driver / 1000 < CUDART_VERSION / 1000;
  return Text("the driver supports CUDA ", VersionName(driver), ", and the kernels were built for ",
              VersionName(CUDART_VERSION), ". Update the driver, or ",
              by_a_release ? kGetNvcc12 : "put an nvcc of its version on PATH", " and run ",
              kReinstall);
}

std::string UnsupportedGpu() {
  int gpu = 0, major = 0, minor = 0;
  cudaGetDevice(&gpu);
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, gpu);
  cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, gpu);
  const int capability = major * 10 + minor;
  const std::string cause =
      Text("the kernels were not built for this GPU, an sm_", capability, ". ");
  if (capability < 60)
    return cause + "They need sm_60 or later. Hide it with `CUDA_VISIBLE_DEVICES=`.";
  if (capability < 75) return Text(cause, "For such chips, ", kGetNvcc12, " and run ", kReinstall);
  return Text(cause, "Unset CUDA_ARCHS and run ", kReinstall);
}

class NoScratch : public Context {
  void* Allocate(size_t) override { return nullptr; }
};

void LaunchOn(int gpu) {
  CheckLaunch(cudaSetDevice(gpu));
  NoScratch context;
  ForEachItem<do_nothing>(context, 1, [] __device__(int64_t) {});
  CheckLaunch(cudaStreamSynchronize(nullptr));
}

}  // namespace

void CheckLaunch(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return;
    case cudaErrorInsufficientDriver:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorUnsupportedPtxVersion:
      Fail(Fault::kDevice, OldDriver());
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
      Fail(Fault::kDevice, UnsupportedGpu());
    default:
      Fail(Fault::kDevice, "a CUDA launch failed: ", cudaGetErrorString(error), ".");
  }
}

// The probe runs on a thread of its own, so that the caller's current device stays as it is.
void TryLaunch(Cuda, int gpu) { std::async(std::launch::async, LaunchOn, gpu).get(); }

}  // namespace roi
