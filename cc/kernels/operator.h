// The library's whole interface. TensorFlow, XLA and the test harness all call the kernels through
// Operator, so they refuse the same input in the same words.
#pragma once

#include "cc/kernels/common/op.h"

namespace roi {

class ROI_API Operator {
 public:
  static std::vector<std::string> Names();
  static bool HasCuda();

  Status Configure(const std::string& name, const Attrs& attrs);
  Status Infer(const std::vector<PartialShape>& inputs, Signature* signature) const;
  // The shapes must be those that Infer took and gave. Safe to call from several threads at once.
  Status Run(const Call& call, Context& context) const;

  // The public function that errors speak of.
  const std::string& function() const { return function_; }

 private:
  template <typename Body>
  Status Guarded(Body body) const;

  std::string function_;
  std::unique_ptr<Op> op_;
};

}  // namespace roi

// For build_info(), through ctypes. Those that return false give an error message.
extern "C" ROI_API bool roi_ops_cpu_isa(const char** active, const char** usable,
                                        const char** error);
extern "C" ROI_API bool roi_ops_has_cuda();
extern "C" ROI_API bool roi_ops_try_launch(int gpu, const char** error);
