// Checks the attributes, shapes and indices of the RoI ops and their derivatives, and calls their
// kernels.
#include "cc/kernels/roi/op.h"

#include "cc/kernels/common/cpu/check_indices.h"
#include "cc/kernels/roi/attrs.h"

namespace roi {
namespace {

constexpr Method kRoiAlign = {"roi_align", Method::kSampled};
constexpr Method kMultilevelRoiAlign = {"multilevel_roi_align",
                                        Method::kSampled | Method::kPyramid};
constexpr Method kPsRoiAlign = {"ps_roi_align", Method::kSampled | Method::kPositionSensitive};
constexpr Method kRoiPool = {"roi_pool", 0};
constexpr Method kPsRoiPool = {"ps_roi_pool", Method::kPositionSensitive};
constexpr Method kRotatedRoiAlign = {"roi_align", kRoiAlign.traits | Method::kRotated};
constexpr Method kRotatedMultilevelRoiAlign = {"multilevel_roi_align",
                                               kMultilevelRoiAlign.traits | Method::kRotated};

// Each method is a set of ops that share their attributes and their first inputs.
enum class Role {
  kForward,      // maps, boxes, batch_indices -> pooled, argmax
  kOfBytes,      // The same from a uint8 map, into float32 and with no argmax.
  kMapGradient,  // ..., upstream, argmax -> a gradient for each map
  kAtArgmax,     // ..., argmax -> pooled
  kBoxGradient,  // ..., upstream -> the gradient of the boxes
};

BoxFormat ReadFormat(const Attrs& attrs, const Method& method) {
  if (!method.Is(Method::kRotated)) return {};
  const BoxFormat format = BoxFormat::Of(attrs);
  Require(format.is_rotated, "box_format must be a rotated one, got 'xyxy'.");
  return format;
}

Reduction ReadReduction(const Attrs& attrs, const Method& method, Role role) {
  const bool max = method.traits == kRoiPool.traits ||
                   (!method.Is(Method::kPyramid) && attrs.Choice("mode", {"avg", "max"}) == 1);
  Require(!max || !method.Is(Method::kRotated),
          "mode must be 'avg' with a rotated box_format, got 'max'.");
  const bool with_argmax = role == Role::kForward && attrs.Flag("return_argmax");
  Require(max || !(with_argmax || role == Role::kAtArgmax), "only a maximum has an argmax.");
  Require(!max || role != Role::kBoxGradient, "a maximum has no gradient for the boxes.");
  if (!max) return Reduction::kMean;
  if (role != Role::kForward && role != Role::kOfBytes) return Reduction::kAtArgmax;
  return with_argmax ? Reduction::kMaxAndArgmax : Reduction::kMax;
}

// The strides to hold against the sizes of the maps, if the op is asked to.
std::vector<double> ReadStridesToCheck(const Attrs& attrs, const Method& method) {
  if (!method.Is(Method::kPyramid) || !attrs.Flag("check_strides")) return {};
  return attrs.Reals("strides", 1 / kMaxScale, kMaxScale);
}

// A side times its stride is the image's side, whichever level it is taken from. Padding in the
// backbone may add or remove two pixels of a map, and the sides may then still differ by a third.
void CheckStrides(const ShapeRules& rules, const std::vector<Axes>& maps,
                  const std::vector<double>& strides) {
  for (int axis : {1, 2}) {
    for (size_t a = 0; a < strides.size(); ++a) {
      for (size_t b = 0; b < strides.size(); ++b) {
        const int64_t larger = rules.Length(maps[a][axis]), smaller = rules.Length(maps[b][axis]);
        if (smaller <= 0 || 3 * (larger - 2.0) * strides[a] <= 4 * (smaller + 2.0) * strides[b])
          continue;
        Fail(Fault::kBadCall, "strides must fit the maps in features, finest first, so that side ",
             "times stride is about the same on each, got ", axis == 1 ? "heights" : "widths",
             " of ", larger, " at stride ", strides[a], " and ", smaller, " at stride ", strides[b],
             ".");
      }
    }
  }
}

class RoiOp : public Op {
 public:
  RoiOp(const Attrs& attrs, const Method& method, Role role)
      : format_(ReadFormat(attrs, method)),
        layout_(ReadLayout(attrs, method)),
        reduction_(ReadReduction(attrs, method, role)),
        strides_to_check_(ReadStridesToCheck(attrs, method)),
        role_(role),
        is_gradient_(role == Role::kAtArgmax ||
                     (role == Role::kForward && attrs.Flag("as_gradient"))),
        finds_argmax_(role == Role::kMapGradient && method.traits == kRoiPool.traits &&
                      attrs.Flag("find_argmax")) {}

  void Shapes(ShapeRules& rules) const override {
    const std::vector<Axes> maps = rules.Maps(layout_.level_count);
    CheckStrides(rules, maps, strides_to_check_);
    rules.Input("boxes", {"R", format_.axis()});
    rules.Input("batch_indices", {"R"}, -1);

    const int64_t channels = rules.Length("C"), groups = layout_.groups.area();
    if (channels != kUnknown) {
      Require(channels % groups == 0, "the channel count of features must be a multiple of ",
              "group_size, ", layout_.groups.height, " x ", layout_.groups.width, ", got ",
              channels, ".");
      rules.Set("D", channels / groups);
    }
    if (groups > 1) rules.Unpaddable({"C"});
    rules.Set("h", layout_.bins.height);
    rules.Set("w", layout_.bins.width);
    const Axes pooled = {"R", "h", "w", groups == 1 ? "C" : "D"};
    const bool has_argmax =
        reduction_ != Reduction::kMean && reduction_ != Reduction::kMax && !finds_argmax_;
    const Axes argmax = has_argmax ? pooled : Axes{"0"};

    switch (role_) {
      case Role::kForward:
      case Role::kOfBytes:
        rules.Output(pooled);
        return rules.Output(argmax);
      case Role::kMapGradient:
        rules.Input("upstream", pooled);
        rules.Input("argmax", argmax, -1);
        for (const Axes& map : maps) rules.Output(map);
        return;
      case Role::kAtArgmax:
        rules.Input("argmax", argmax, -1);
        return rules.Output(pooled);
      case Role::kBoxGradient:
        rules.Input("upstream", pooled);
        return rules.Output({"R", "4"});
    }
  }

  void CheckValues(const Call& call, Context& context) const override {
    const Shape& map = call.inputs[0].shape;
    CheckIndices<int64_t>(context, "batch_indices", call.inputs[layout_.level_count + 1], map[0],
                          "images, counted from 0");
    if (reduction_ != Reduction::kAtArgmax) return;
    CheckIndices<int32_t>(context, "argmax", call.inputs.back(),
                          layout_.sampled ? kMaxIndex : map[1] * map[2],
                          layout_.sampled ? "samples that a bin can have" : "cells of the map");
  }

  void Run(const Call& call, Context& context) const override {
    RoiArgs args = CommonArgs(call);
    const Tensor* own_inputs = call.inputs.data() + layout_.level_count + 2;
    switch (role_) {
      case Role::kForward:
      case Role::kOfBytes:
        args.pooled = call.outputs[0].data;
        args.argmax = call.outputs[1].as<int32_t>();
        return format_.is_rotated ? PoolRotated(args, format_, context) : PoolRois(args, context);
      case Role::kMapGradient:
        args.upstream = own_inputs[0].data;
        if (!finds_argmax_) {
          args.given_argmax = own_inputs[1].as<int32_t>();
        } else if (context.device == Device::kCuda) {
          args.given_argmax = PoolForArgmax(args, context);
        }
        for (int l = 0; l < layout_.level_count; ++l) args.map_gradients[l] = call.outputs[l].data;
        return format_.is_rotated ? RotatedMapGradient(args, format_, context)
                                  : RoiMapGradient(args, context);
      case Role::kAtArgmax:
        args.pooled = call.outputs[0].data;
        args.given_argmax = own_inputs[0].as<int32_t>();
        return PoolRois(args, context);
      case Role::kBoxGradient:
        args.upstream = own_inputs[0].data;
        args.box_gradient = call.outputs[0].data;
        return RoiBoxGradient(args, context);
    }
  }

 private:
  static const int32_t* PoolForArgmax(RoiArgs args, Context& context) {
    const int64_t size = args.BinOffset(args.box_count, 0, 0);
    args.reduction = Reduction::kMaxAndArgmax;
    args.pooled = context.Scratch<char>(size * SizeOf(args.type));
    args.argmax = context.Scratch<int32_t>(size);
    if (size > 0) PoolRois(args, context);
    return args.argmax;
  }

  RoiArgs CommonArgs(const Call& call) const {
    const Tensor& first_map = call.inputs[0];
    const Tensor& boxes = call.inputs[layout_.level_count];
    RoiArgs args{};
    args.layout = layout_;
    args.reduction = reduction_;
    args.is_gradient = is_gradient_;
    args.type = first_map.type;
    Require(boxes.type == args.box_type(), "boxes must be ", NameOf(args.box_type()), " beside ",
            NameOf(first_map.type), " features, got ", NameOf(boxes.type), ".");
    args.layout.images = first_map.shape[0];
    args.box_count = boxes.shape[0];
    args.channels = first_map.shape[3] / layout_.groups.area();
    args.boxes = boxes.data;
    args.batch_indices = call.inputs[layout_.level_count + 1].as<int64_t>();
    for (int l = 0; l < layout_.level_count; ++l) {
      const Tensor& map = call.inputs[l];
      // The other side of an empty map may be huge, and must cost nothing.
      const Size size = {int(map.shape[1]), int(map.shape[2])};
      args.layout.levels[l].size = size.area() == 0 ? Size{0, 0} : size;
      args.maps[l] = map.data;
    }
    return args;
  }

  BoxFormat format_;
  RegionLayout layout_;
  Reduction reduction_;
  std::vector<double> strides_to_check_;
  Role role_;
  bool is_gradient_, finds_argmax_;
};

OpEntry RoiEntry(const char* name, const Method& method, Role role) {
  return Entry<RoiOp>(name, method.function, method, role);
}

const OpRegistration kOps = {
    RoiEntry("RoiAlign", kRoiAlign, Role::kForward),
    RoiEntry("RoiAlignOfBytes", kRoiAlign, Role::kOfBytes),
    RoiEntry("RoiAlignGrad", kRoiAlign, Role::kMapGradient),
    RoiEntry("RoiAlignAtArgmax", kRoiAlign, Role::kAtArgmax),
    RoiEntry("RoiAlignBoxGrad", kRoiAlign, Role::kBoxGradient),
    RoiEntry("MultilevelRoiAlign", kMultilevelRoiAlign, Role::kForward),
    RoiEntry("MultilevelRoiAlignGrad", kMultilevelRoiAlign, Role::kMapGradient),
    RoiEntry("MultilevelRoiAlignBoxGrad", kMultilevelRoiAlign, Role::kBoxGradient),
    RoiEntry("PsRoiAlign", kPsRoiAlign, Role::kForward),
    RoiEntry("PsRoiAlignGrad", kPsRoiAlign, Role::kMapGradient),
    RoiEntry("PsRoiAlignAtArgmax", kPsRoiAlign, Role::kAtArgmax),
    RoiEntry("RoiPool", kRoiPool, Role::kForward),
    RoiEntry("RoiPoolGrad", kRoiPool, Role::kMapGradient),
    RoiEntry("RoiPoolAtArgmax", kRoiPool, Role::kAtArgmax),
    RoiEntry("PsRoiPool", kPsRoiPool, Role::kForward),
    RoiEntry("PsRoiPoolGrad", kPsRoiPool, Role::kMapGradient),
    RoiEntry("PsRoiPoolAtArgmax", kPsRoiPool, Role::kAtArgmax),
    RoiEntry("RotatedRoiAlign", kRotatedRoiAlign, Role::kForward),
    RoiEntry("RotatedRoiAlignOfBytes", kRotatedRoiAlign, Role::kOfBytes),
    RoiEntry("RotatedRoiAlignGrad", kRotatedRoiAlign, Role::kMapGradient),
    RoiEntry("RotatedMultilevelRoiAlign", kRotatedMultilevelRoiAlign, Role::kForward),
    RoiEntry("RotatedMultilevelRoiAlignGrad", kRotatedMultilevelRoiAlign, Role::kMapGradient),
};

}  // namespace

}  // namespace roi
