// Exports the adapter's handler for JAX, so that it meets real streams and XLA's real allocator
// where there is no TensorFlow.
#include "cc/kernels/adapters/tensorflow/xla_call.h"

namespace roi {

#ifndef HARNESS_WITH_EMULATION
XLA_FFI_DEFINE_HANDLER_SYMBOL(roi_ops_handler, OnStream, StreamBinding());
#else
// In a rehearsal, JAX's CPU stands for the GPU.
class EmulatedContext : public Context {
  void* Allocate(size_t bytes) override { return scratch_.emplace_back(bytes).data(); }
  std::vector<std::vector<char> > scratch_;
};

ffi::Error OnEmulation(std::string_view name, std::string_view attrs, ffi::RemainingArgs inputs,
                       ffi::RemainingRets outputs) {
  EmulatedContext context;
  context.device = Device::kCuda;
  return Answer(context, name, attrs, inputs, outputs);
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(roi_ops_handler, OnEmulation, WithOperands(ffi::Ffi::Bind()));
#endif

}  // namespace roi
