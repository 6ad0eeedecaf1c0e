// Translates between TensorFlow's terms and the kernels'.
#pragma once

#include "absl/status/status.h"
#include "cc/kernels/operator.h"

namespace tensorflow {
class AttrValue;
class NodeDef;
class OpKernel;
class OpKernelConstruction;
}  // namespace tensorflow

namespace roi {

constexpr char kOpPrefix[] = "RoiOps>";
constexpr char kCustomCallTarget[] = "tf_roi_ops";
constexpr char kShapeCheckTarget[] = "tf_roi_ops_check_shapes";

absl::Status ToAbsl(const Status& status);

using FindAttr = std::function<const tensorflow::AttrValue*(const std::string&)>;
Attrs ReadAttrs(const std::string& name, const FindAttr& find);

// The op that a node of the graph stands for.
struct NodeOperator : Operator {
  explicit NodeOperator(const tensorflow::NodeDef& node);

  std::string name;
  Attrs attrs;
  Status configured;  // Reported at each run: a failed constructor would lose the kind of fault.
};

// These work at any time, whereas REGISTER_XLA_OP has no effect once TensorFlow has run an op.
using MakeKernel = tensorflow::OpKernel* (*)(tensorflow::OpKernelConstruction*);
void RegisterKernel(const std::string& op, const char* device, MakeKernel make);
bool RegisterAllOps(const char* device, MakeKernel make);

}  // namespace roi
