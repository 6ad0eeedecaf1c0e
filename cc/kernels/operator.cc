// Finds an op by name, checks and runs it, and turns its exceptions into a Status.
#include "cc/kernels/operator.h"

#include <algorithm>

#include "cc/kernels/common/cpu/huge_pages.h"
#include "cc/kernels/common/cuda/probe.h"

namespace roi {
namespace {

// Runs `body` for a caller in C. The message lasts until the thread's next call.
template <typename Body>
bool Succeeds(const char** message, Body body) {
  try {
    body();
    return true;
  } catch (const Error& error) {
    thread_local std::string kept;
    kept = error.message;
    *message = kept.c_str();
    return false;
  }
}

}  // namespace

std::vector<std::string> Operator::Names() {
  std::vector<std::string> names;
  for (const OpEntry& entry : AllOps()) names.push_back(entry.name);
  return names;
}

bool Operator::HasCuda() { return TryLaunch != nullptr; }

template <typename Body>
Status Operator::Guarded(Body body) const {
  try {
    body();
    return {};
  } catch (const Error& error) {
    return {error.fault, function_ + ": " + error.message};
  } catch (const std::bad_alloc&) {
    return {Fault::kOutOfMemory, function_ + ": out of memory."};
  }
}

Status Operator::Configure(const std::string& name, const Attrs& attrs) {
  function_ = name;
  return Guarded([&] {
    const auto entry = std::find_if(AllOps().begin(), AllOps().end(),
                                    [&](const OpEntry& entry) { return entry.name == name; });
    Require(entry != AllOps().end(), "there is no such op.");
    // An op that serves several functions is told which one is calling.
    function_ = entry->function.empty() ? attrs.Raw("function") : entry->function;
    op_ = entry->make(attrs);
  });
}

Status Operator::Infer(const std::vector<PartialShape>& inputs, Signature* signature) const {
  return Guarded([&] {
    ShapeRules rules(inputs);
    op_->Shapes(rules);
    *signature = std::move(rules).Finish();
  });
}

Status Operator::Run(const Call& call, Context& context) const {
  return Guarded([&] {
    for (const auto* tensors : {&call.inputs, &call.outputs}) {
      for (const Tensor& tensor : *tensors) {
        Require(tensor.type != DType::kUnknown,
                "a tensor has a type that the kernels do not know.");
      }
    }
    if (context.device == Device::kCpu) {
      op_->CheckValues(call, context);
      for (const Tensor& output : call.outputs) {
        PreferHugePages(output.data, output.size() * SizeOf(output.type));
      }
    }
    const auto has_elements = [](const Tensor& tensor) { return tensor.size() > 0; };
    if (std::any_of(call.outputs.begin(), call.outputs.end(), has_elements)) {
      op_->Run(call, context);
    }
  });
}

}  // namespace roi

bool roi_ops_cpu_isa(const char** active, const char** usable, const char** error) {
  return roi::Succeeds(error, [&] {
    *active = roi::NameOf(roi::ActiveIsa());
    *usable = roi::NameOf(roi::UsableIsa());
  });
}

bool roi_ops_has_cuda() { return roi::Operator::HasCuda(); }

bool roi_ops_try_launch(int gpu, const char** error) {
  return roi::Succeeds(error, [&] {
    roi::Operator::HasCuda() ? TryLaunch(roi::Cuda{}, gpu) : roi::FailWithoutCuda();
  });
}
