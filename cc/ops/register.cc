// The shape function of every op: TensorFlow's shape inference, answered by the op's ShapeRules.
#include "cc/ops/register.h"

#include "cc/kernels/adapters/tensorflow/bridge.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace roi {
namespace {

using tensorflow::shape_inference::DimensionHandle;
using tensorflow::shape_inference::InferenceContext;
using tensorflow::shape_inference::ShapeHandle;

PartialShape FromHandle(InferenceContext* context, ShapeHandle handle) {
  if (!context->RankKnown(handle)) return std::nullopt;
  Shape shape;
  for (int axis = 0; axis < context->Rank(handle); ++axis) {
    shape.push_back(context->Value(context->Dim(handle, axis)));
  }
  return shape;
}

ShapeHandle ToHandle(InferenceContext* context, const PartialShape& shape) {
  if (!shape) return context->UnknownShape();
  std::vector<DimensionHandle> axes;
  for (int64_t length : *shape) axes.push_back(context->MakeDim(length));
  return context->MakeShape(axes);
}

}  // namespace

tensorflow::OpShapeInferenceFn ShapeFunction(const std::string& name) {
  return [name](InferenceContext* context) {
    Operator op;
    const auto find = [&](const std::string& attr) { return context->GetAttr(attr); };
    TF_RETURN_IF_ERROR(ToAbsl(op.Configure(name, ReadAttrs(name, find))));
    std::vector<PartialShape> inputs;
    for (int i = 0; i < context->num_inputs(); ++i) {
      inputs.push_back(FromHandle(context, context->input(i)));
    }
    Signature signature;
    TF_RETURN_IF_ERROR(ToAbsl(op.Infer(inputs, &signature)));
    for (int i = 0; i < context->num_outputs(); ++i) {
      context->set_output(i, ToHandle(context, signature.outputs[i].shape));
    }
    return absl::OkStatus();
  };
}

}  // namespace roi
