// Checks the attributes and shapes of max_pool_with_mask and its derivatives, and calls their
// kernels.
#include "cc/kernels/max_pool/op.h"

#include "cc/kernels/common/cpu/check_indices.h"
#include "cc/kernels/common/limits.h"

namespace roi {
namespace {

enum class Role {
  kForward,   // features -> values, mask
  kGradient,  // features, upstream, mask -> the gradient of features
  kAtArgmax,  // features, mask -> values
};

// A sliding window along one axis, with what pooling adds to it.
struct WindowRule : SlidingWindow {
  const char* side;
  bool ceil_mode;

  int64_t CountWindows(int64_t map_size) const {
    if (map_size == kUnknown || same) return Count(map_size);
    const int64_t travel = map_size + 2 * padding - size;
    // With ceil_mode, the only window may overhang as a last one would.
    Require(travel > (ceil_mode ? -stride : -1), "pool_size must fit the padded map, got a ", side,
            " of ", size, " for a padded ", side, " of ", map_size + 2 * padding, ".");
    if (map_size == 0) return 0;  // A window of padding alone would have no cell for its mask.
    if (!ceil_mode) return Count(map_size);
    // A last window that would start beyond the input is left out.
    return Min(CeilDiv(travel, stride) + 1, CeilDiv(map_size + padding, stride));
  }

  WindowAxis On(int map_size) const {
    return {size, stride, PaddingBefore(map_size), map_size, int(CountWindows(map_size))};
  }
};

class MaxPoolOp : public Op {
 public:
  MaxPoolOp(const Attrs& attrs, Role role) : role_(role) {
    const Size window = attrs.Pair("pool_size", 1, kMaxSide);
    const Size strides = attrs.Pair("strides", 1, kMaxSide);
    const Size padding = attrs.Pair("padding", 0, kMaxSide);
    Require(padding.height < window.height && padding.width < window.width,
            "padding must be less than pool_size, [", attrs.Raw("pool_size"), "], got [",
            attrs.Raw("padding"), "].");
    const bool same = attrs.Flag("same"), ceil_mode = attrs.Flag("ceil_mode");
    rows_ = {{window.height, strides.height, 1, padding.height, same}, "height", ceil_mode};
    columns_ = {{window.width, strides.width, 1, padding.width, same}, "width", ceil_mode};
  }

  void Shapes(ShapeRules& rules) const override {
    const Axes map = {"N", "H", "W", "C"}, pooled = {"N", "h", "w", "C"};
    rules.Input("features", map);
    rules.Map("features", "H", "W");
    rules.Set("h", rows_.CountWindows(rules.Length("H")));
    rules.Set("w", columns_.CountWindows(rules.Length("W")));
    rules.Map("the result", "h", "w");
    if (role_ == Role::kGradient) rules.Input("upstream", pooled);
    if (role_ != Role::kForward) rules.Input("mask", pooled, -1);
    rules.Output(role_ == Role::kGradient ? map : pooled);
    if (role_ == Role::kForward) rules.Output(pooled);
  }

  void CheckValues(const Call& call, Context& context) const override {
    if (role_ == Role::kForward) return;
    const Shape& map = call.inputs[0].shape;
    CheckIndices<int32_t>(context, "mask", call.inputs.back(), map[1] * map[2], "cells of the map");
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor& features = call.inputs[0];
    const Shape& shape = features.shape;
    MaxPoolArgs args{};
    args.type = features.type;
    args.images = shape[0];
    args.channels = shape[3];
    args.rows = rows_.On(shape[1]);
    args.columns = columns_.On(shape[2]);
    if (role_ == Role::kForward) {
      args.mask = call.outputs[1].as<int32_t>();
    } else {
      args.given_mask = call.inputs.back().as<int32_t>();
    }
    if (role_ == Role::kGradient) {
      args.upstream = call.inputs[1].data;
      args.gradient = call.outputs[0].data;
      return MaxPoolGradient(args, context);
    }
    args.features = features.data;
    args.values = call.outputs[0].data;
    MaxPool(args, context);
  }

 private:
  Role role_;
  WindowRule rows_, columns_;
};

const OpRegistration kOps = {
    Entry<MaxPoolOp>("MaxPoolWithMask", "max_pool_with_mask", Role::kForward),
    Entry<MaxPoolOp>("MaxPoolWithMaskGrad", "max_pool_with_mask", Role::kGradient),
    Entry<MaxPoolOp>("MaxPoolWithMaskAtArgmax", "max_pool_with_mask", Role::kAtArgmax),
};

}  // namespace

}  // namespace roi
