// Reads a node's attributes, converts errors, and registers one kernel class for every op.
#include "cc/kernels/adapters/tensorflow/bridge.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_join.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace roi {

absl::Status ToAbsl(const Status& status) {
  if (status.ok()) return absl::OkStatus();
  if (status.fault == Fault::kOutOfMemory) return absl::ResourceExhaustedError(status.message);
  if (status.fault == Fault::kDevice) return absl::InternalError(status.message);
  absl::Status invalid = absl::InvalidArgumentError(status.message);
  // Eager calls skip the shape function. This lets Python raise the same ValueError for them.
  if (status.fault == Fault::kBadCall) {
    invalid.SetPayload("tf_roi_ops/bad_call", absl::Cord(status.message));
  }
  return invalid;
}

Attrs ReadAttrs(const std::string& name, const FindAttr& find) {
  Attrs attrs;
  const tensorflow::OpDef& op = tensorflow::OpRegistry::Global()->LookUp(kOpPrefix + name)->op_def;
  for (const auto& attr : op.attr()) {
    const tensorflow::AttrValue* found = find(attr.name());
    const tensorflow::AttrValue& value = found ? *found : attr.default_value();
    const std::string key(attr.name());
    if (attr.type() == "int") {
      attrs.Set(key, std::to_string(value.i()));
    } else if (attr.type() == "bool") {
      attrs.Set(key, std::to_string(value.b()));
    } else if (attr.type() == "string") {
      attrs.Set(key, std::string(value.s()));
    } else if (attr.type() == "list(int)") {
      attrs.Set(key, absl::StrJoin(value.list().i(), ","));
    } else {
      // Kernels read types off their tensors. Anything else is a mistake in cc/ops/.
      CHECK(attr.type() == "type") << name << " has an attribute of type " << attr.type();
    }
  }
  return attrs;
}

NodeOperator::NodeOperator(const tensorflow::NodeDef& node) {
  const tensorflow::AttrSlice values(node);
  name = node.op().substr(strlen(kOpPrefix));
  attrs = ReadAttrs(name, [&](const std::string& attr) { return values.Find(attr); });
  configured = Configure(name, attrs);
}

void RegisterKernel(const std::string& op, const char* device, MakeKernel make) {
  tensorflow::KernelDefBuilder kernel(op.c_str());
  tensorflow::kernel_factory::OpKernelRegistrar(kernel.Device(device).Build(), op, make);
}

bool RegisterAllOps(const char* device, MakeKernel make) {
  for (const std::string& name : Operator::Names()) RegisterKernel(kOpPrefix + name, device, make);
  return true;
}

}  // namespace roi
