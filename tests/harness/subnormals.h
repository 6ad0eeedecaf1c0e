#pragma once

#include <algorithm>
#include <cfenv>

#include "cc/kernels/common/op.h"

namespace harness {

// While it lives, this thread and those that it starts treat subnormal numbers as the device would.
// TensorFlow's CPU threads flush all of them, and our CUDA build those of float32. A CPU has one
// switch for both types, so an emulated call with any float64 tensor flushes none.
class SubnormalMode {
 public:
  SubnormalMode(const roi::Call& call, roi::Device device) {
    fegetenv(&before_);
    fesetenv(FE_DFL_ENV);
    const auto is_double = [](const roi::Tensor& x) { return x.type == roi::DType::kFloat64; };
    const bool doubles = std::any_of(call.inputs.begin(), call.inputs.end(), is_double);
    if (device == roi::Device::kCuda && doubles) return;
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);  // Results and operands.
#else
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
  }
  ~SubnormalMode() { fesetenv(&before_); }

 private:
  fenv_t before_;
};

}  // namespace harness
