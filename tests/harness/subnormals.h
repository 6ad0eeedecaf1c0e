// Makes the CPU treat subnormal numbers as the device that it stands for would.
#pragma once

#include <algorithm>

#include "cc/kernels/common/cpu/subnormals.h"
#include "cc/kernels/common/op.h"

namespace harness {

inline bool HasValuesOf(const roi::Call& call, roi::DType type) {
  return std::any_of(call.inputs.begin(), call.inputs.end(),
                     [&](const auto& input) { return input.type == type && input.size() > 0; });
}

// It holds for this thread and those that it starts. TensorFlow's CPU threads flush all subnormal
// numbers, and our CUDA build those of float32. A CPU has one switch for both types. So an emulated
// call in float64 flushes none, which shows whether the kernel does. A call with both types flushes
// all, as its float32 scores count on that.
struct SubnormalMode : roi::FlushSubnormals {
  SubnormalMode(const roi::Call& call, roi::Device device)
      : FlushSubnormals(device == roi::Device::kCpu || HasValuesOf(call, roi::DType::kFloat32) ||
                        !HasValuesOf(call, roi::DType::kFloat64)) {}
};

}  // namespace harness
