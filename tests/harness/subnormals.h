// Makes the CPU treat subnormal numbers as the device that it stands for would.
#pragma once

#include <algorithm>

#include "cc/kernels/common/cpu/subnormals.h"
#include "cc/kernels/common/op.h"

namespace harness {

// It holds for this thread and those that it starts. TensorFlow's CPU threads flush all subnormal
// numbers, and our CUDA build those of float32. A CPU has one switch for both types, so an emulated
// call with any float64 tensor flushes none.
struct SubnormalMode : roi::FlushSubnormals {
  SubnormalMode(const roi::Call& call, roi::Device device)
      : FlushSubnormals(device == roi::Device::kCpu ||
                        std::none_of(call.inputs.begin(), call.inputs.end(), [](const auto& x) {
                          return x.type == roi::DType::kFloat64;
                        })) {}
};

}  // namespace harness
