// Checks the shapes and the mask of max_unpool and its gradient, and calls their kernels.
#include "cc/kernels/max_pool/unpool.h"

#include "cc/kernels/common/cpu/check_indices.h"

namespace roi {
namespace {

enum class Role {
  // values, mask, extent -> map. A size that travels as the shape of `extent`
  // is known to shape inference and to XLA, and a GPU need not send it back to the host.
  kForward,
  kGradient,  // upstream, mask -> the gradient of values
};

class MaxUnpoolOp : public Op {
 public:
  MaxUnpoolOp(const Attrs&, Role role) : forward_(role == Role::kForward) {}

  void Shapes(ShapeRules& rules) const override {
    const Axes map = {"N", "H", "W", "C"}, pooled = {"N", "h", "w", "C"};
    rules.Input(forward_ ? "values" : "upstream", forward_ ? pooled : map);
    rules.Input("mask", pooled, -1);
    if (forward_) rules.Input("extent", {"H", "W", "0"});
    rules.Map("mask", "h", "w");
    rules.Map("output_size", "H", "W");
    rules.Output(forward_ ? map : pooled);
  }

  void CheckValues(const Call& call, Context& context) const override {
    CheckIndices<int32_t>(context, "mask", call.inputs[1], ArgsOf(call).cell_count,
                          "cells of the output");
  }

  void Run(const Call& call, Context& context) const override {
    forward_ ? MaxUnpool(ArgsOf(call), context) : MaxUnpoolGradient(ArgsOf(call), context);
  }

 private:
  UnpoolArgs ArgsOf(const Call& call) const {
    const Tensor& values = forward_ ? call.inputs[0] : call.outputs[0];
    const Tensor& map = forward_ ? call.outputs[0] : call.inputs[0];
    UnpoolArgs args{};
    args.type = values.type;
    args.images = map.shape[0];
    args.channels = map.shape[3];
    args.value_count = values.shape[1] * values.shape[2];
    args.cell_count = map.shape[1] * map.shape[2];
    args.value_size = {int(values.shape[1]), int(values.shape[2])};
    args.map_size = {int(map.shape[1]), int(map.shape[2])};
    args.mask = call.inputs[1].as<int32_t>();
    args.source = call.inputs[0].data;
    args.result = call.outputs[0].data;
    return args;
  }

  bool forward_;
};

const OpRegistration kOps = {
    Entry<MaxUnpoolOp>("MaxUnpool", "max_unpool", Role::kForward),
    Entry<MaxUnpoolOp>("MaxUnpoolGrad", "max_unpool", Role::kGradient),
};

}  // namespace

}  // namespace roi
