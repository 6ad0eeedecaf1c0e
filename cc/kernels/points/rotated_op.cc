// RoIAlign of rotated boxes. Its ops have the inputs and the outputs of the upright ones.
#include "cc/kernels/cpu/check_indices.h"
#include "cc/kernels/geometry/region_attrs.h"
#include "cc/kernels/points/op.h"

namespace roi {
namespace {

enum class Role {
  kForward,      // maps, boxes, batch_indices -> pooled, an empty argmax
  kOfBytes,      // The same from a uint8 map, into float32.
  kMapGradient,  // ..., upstream, an empty argmax -> a gradient for each map
};

class RotatedAlignOp : public Op {
 public:
  RotatedAlignOp(const Attrs& attrs, bool is_pyramid, Role role)
      : format_(BoxFormat::Of(attrs)),
        role_(role),
        is_gradient_(role == Role::kForward && attrs.Flag("as_gradient")) {
    Require(format_.is_rotated, "box_format must be a rotated one, got 'xyxy'.");
    Require(is_pyramid || attrs.Choice("mode", {"avg", "max"}) == 0,
            "mode must be 'avg' with a rotated box_format, got 'max'.");
    Require(role != Role::kForward || !attrs.Flag("return_argmax"),
            "only a maximum has an argmax.");
    layout_.bins = attrs.Pair("output_size", 1, kMaxSide);
    layout_.sampling = ReadSampling(attrs, /*least_length=*/1);
    ReadLevels(attrs, is_pyramid, layout_);
  }

  void Shapes(ShapeRules& rules) const override {
    const std::vector<Axes> maps = rules.Maps(layout_.level_count);
    rules.Input("boxes", {"R", "5"});
    rules.Input("batch_indices", {"R"}, -1);
    rules.Set("h", layout_.bins.height);
    rules.Set("w", layout_.bins.width);
    const Axes pooled = {"R", "h", "w", "C"};
    if (role_ != Role::kMapGradient) {
      rules.Output(pooled);
      return rules.Output({"0"});
    }
    rules.Input("upstream", pooled);
    rules.Input("argmax", {"0"});
    for (const Axes& map : maps) rules.Output(map);
  }

  void CheckValues(const Call& call, Context& context) const override {
    CheckIndices<int64_t>(context, "batch_indices", call.inputs[layout_.level_count + 1],
                          call.inputs[0].shape[0], "images, counted from 0");
  }

  void Run(const Call& call, Context& context) const override {
    const int levels = layout_.level_count;
    PointArgs args = PointArgs::OfMaps(call, levels, "boxes");
    PlacementArgs placement{layout_, format_};
    const Tensor& boxes = call.inputs[levels];
    placement.type = boxes.type;
    placement.box_count = boxes.shape[0];
    placement.boxes = boxes.data;
    placement.batch_indices = call.inputs[levels + 1].as<int64_t>();
    placement.layout.images = args.images;
    for (int l = 0; l < levels; ++l) placement.layout.levels[l].size = args.sizes[l];
    placement.regions = context.Scratch<RotatedRegion<double>>(placement.box_count);
    PlaceRotatedBoxes(placement, context);

    args.rows = placement.box_count * layout_.bins.area();
    args.depth = call.inputs[0].shape[3];
    args.rotated = {placement.regions, placement.box_count, Divisor(layout_.bins.width),
                    Divisor(layout_.bins.height), is_gradient_};
    if (role_ != Role::kMapGradient) {
      args.sums = call.outputs[0].data;
      return SumAtPoints(args, context);
    }
    args.upstream = call.inputs[levels + 2].data;
    for (int l = 0; l < levels; ++l) args.map_gradients[l] = call.outputs[l].data;
    PointMapGradient(args, context);
  }

 private:
  RegionLayout layout_{};
  BoxFormat format_;
  Role role_;
  bool is_gradient_;
};

}  // namespace

OpTable RotatedAlignOps() {
  const auto entry = [](const std::string& suffix, bool is_pyramid, Role role) {
    return Entry<RotatedAlignOp>(
        (is_pyramid ? "RotatedMultilevelRoiAlign" : "RotatedRoiAlign") + suffix,
        is_pyramid ? "multilevel_roi_align" : "roi_align", is_pyramid, role);
  };
  return {entry("", false, Role::kForward), entry("OfBytes", false, Role::kOfBytes),
          entry("Grad", false, Role::kMapGradient), entry("", true, Role::kForward),
          entry("Grad", true, Role::kMapGradient)};
}

}  // namespace roi
