// Checks the attributes and shapes of grid_sample, deformable_attention and deform_conv2d's im2col,
// says where their points lie, and calls the kernels that they share.
#include "cc/kernels/sampling/op.h"

#include <algorithm>
#include <numeric>

#include "cc/kernels/common/geometry/windows.h"
#include "cc/kernels/layout/op.h"

namespace roi {
namespace {

constexpr int kMaxPoints = 1 << 20;  // Of one head of one query, on one level.

enum class Role {
  kForward,        // maps, points, weights -> sums
  kMapGradient,    // ..., upstream -> a gradient for each map
  kPointGradient,  // ..., upstream -> the gradients of points and weights
};

// Reads the maps, which are the first inputs of a call.
PointArgs ArgsOfMaps(const Call& call, int levels) {
  PointArgs args{};
  args.type = call.inputs[0].type;
  const DType real = args.real_type();
  Require(call.inputs[levels].type == real, "positions must be ", NameOf(real), " beside ",
          NameOf(args.type), " features, got ", NameOf(call.inputs[levels].type), ".");
  args.images = call.inputs[0].shape[0];
  args.level_count = levels;
  for (int l = 0; l < levels; ++l) {
    const Tensor& map = call.inputs[l];
    // The other sides of an empty map may be huge, and must cost nothing.
    if (map.size() > 0) args.sizes[l] = {int(map.shape[1]), int(map.shape[2])};
    args.maps[l] = map.data;
  }
  return args;
}

// Whether cpu_few_channels.cc can do a grid's work. Its offsets have 32 bits, it loads pairs of
// pixels, and an image must fill the widest vector with points.
bool SuitsLanesOfPoints(const PointArgs& args, const Context& context) {
  const int64_t channels = args.is_planar ? 1 : args.depth, area = args.sizes[0].area();
  return args.is_grid() && context.device == Device::kCpu && args.type != DType::kFloat64 &&
         1 <= channels && channels <= kFewChannels && area >= 2 && area * channels < 1 << 29 &&
         args.given.rows_per_image.value() >= 16;
}

void Sum(PointArgs args, Context& context) {
  if (SuitsLanesOfPoints(args, context)) return SumFewChannels(args, context);
  if (!args.is_planar) {
    return args.given.rule.is_nearest() ? CopyNearest(args, context) : SumAtPoints(args, context);
  }
  // The other kernels read and write channels last.
  const int64_t bytes = SizeOf(args.type), area = args.sizes[0].area();
  void* const maps = context.Scratch<char>(args.MapElements() * bytes);
  void* const sums = context.Scratch<char>(args.rows * args.depth * bytes);
  if (area > 0)
    TransposeImages({args.type, args.images, args.depth, area, args.maps[0], maps}, context);
  void* const planar_sums = std::exchange(args.sums, sums);
  args.maps[0] = maps, args.is_planar = false;
  Sum(args, context);
  const int64_t points = args.given.rows_per_image.value();
  TransposeImages({args.type, args.images, points, args.depth, sums, planar_sums}, context);
}

// What the methods share. Each says how its `points` and `weights` are laid out.
class PointOp : public Op {
 public:
  PointOp(const Attrs& attrs, Role role, int most_levels)
      : levels_(attrs.Int("levels", 1, most_levels)), role_(role) {}

  void Shapes(ShapeRules& rules) const override {
    for (const Axes& map : rules.Maps(levels_)) {
      if (role_ == Role::kMapGradient) rules.Output(map);
    }
    const std::optional<Axes> sums = PointShapes(rules);
    if (role_ == Role::kForward) return rules.OutputIfKnown(sums);
    rules.InputIfKnown("upstream", sums);
    if (role_ == Role::kMapGradient) return;
    rules.OutputLike(levels_);
    rules.OutputLike(levels_ + 1);
  }

  void Run(const Call& call, Context& context) const override { Compute(call, false, context); }

 protected:
  // `call` has the shapes of channels last, even if its data `is_planar`.
  void Compute(const Call& call, bool is_planar, Context& context) const {
    const Tensor &first_map = call.inputs[0], &points = call.inputs[levels_];
    const Tensor& sums = role_ == Role::kForward ? call.outputs[0] : call.inputs.back();
    PointArgs args = ArgsOfMaps(call, levels_);
    args.given.coordinates = points.data;
    if (call.inputs[levels_ + 1].size() > 0) args.given.weights = call.inputs[levels_ + 1].data;
    args.rows = Tensor{sums.type, {sums.shape.begin(), sums.shape.end() - 1}}.size();
    args.given.rows_per_image = Divisor(args.rows / args.images);
    Describe(points.shape, args);
    args.depth = first_map.shape[3] / args.heads.value();
    args.is_planar = is_planar;

    switch (role_) {
      case Role::kForward:
        args.sums = sums.data;
        if (!args.given.rule.is_nearest()) WithFeatureType(args.type, [](auto) {});  // No integers.
        return Sum(args, context);
      case Role::kMapGradient:
        args.upstream = sums.data;
        for (int l = 0; l < levels_; ++l) args.map_gradients[l] = call.outputs[l].data;
        return PointMapGradient(args, context);
      case Role::kPointGradient:
        args.upstream = sums.data;
        args.coordinate_gradient = call.outputs[0].data;
        args.weight_gradient = call.outputs[1].data;
        return SuitsLanesOfPoints(args, context) ? FewChannelsPointGradient(args, context)
                                                 : PointGradient(args, context);
    }
  }

  // Matches points and weights, and returns the axes of the sums.
  virtual std::optional<Axes> PointShapes(ShapeRules& rules) const = 0;
  // Sets the heads, and how the given points are placed.
  virtual void Describe(const Shape& points, PointArgs& args) const = 0;

  static void RequireHeads(ShapeRules& rules, int64_t heads, const char* words) {
    const int64_t channels = rules.Length("C");
    rules.Unpaddable({"C"});
    if (channels == kUnknown || heads == kUnknown) return;
    Require(heads > 0 ? channels % heads == 0 : channels == 0,
            "the channel count of features must be a multiple of the ", heads, " ", words, ", got ",
            channels, ".");
  }

  const int levels_;

 private:
  const Role role_;
};

class GridSampleOp : public PointOp {
 public:
  GridSampleOp(const Attrs& attrs, Role role)
      : PointOp(attrs, role, 1),
        rule_{Interpolation(attrs.Choice("mode", {"bilinear", "nearest", "bicubic"})),
              GridPadding(attrs.Choice("padding", {"zeros", "border", "reflection"})),
              attrs.Flag("align_corners")},
        channels_first_(role == Role::kForward && attrs.Flag("channels_first")) {}

  void Shapes(ShapeRules& rules) const override {
    if (!channels_first_) return PointOp::Shapes(rules);
    rules.Input("features", {"N", "C", "H", "W"});
    rules.Map("features", "H", "W");
    std::optional<Axes> axes = PointShapes(rules);
    if (axes) std::rotate(axes->begin() + 1, axes->end() - 1, axes->end());
    rules.OutputIfKnown(axes);
  }

  void Run(const Call& call, Context& context) const override {
    if (!channels_first_) return PointOp::Run(call, context);
    WithFeatureType(call.inputs[0].type, [](auto) {});  // Refuses integers.
    Call moved = call;
    for (Shape* shape : {&moved.inputs[0].shape, &moved.outputs[0].shape}) {
      std::rotate(shape->begin() + 1, shape->begin() + 2, shape->end());
    }
    Compute(moved, /*is_planar=*/true, context);
  }

 private:
  std::optional<Axes> PointShapes(ShapeRules& rules) const override {
    std::optional<Axes> leading;
    if (rules.Rank(1) != kUnknown) leading = Axes{"N"};
    for (int axis = 0; axis < rules.Rank(1) - 2; ++axis) leading->push_back(Text("Q", axis));
    rules.InputIfKnown("grid", leading + Axes{"2"}, INFINITY);
    rules.Input("weights", {"0"});
    return leading + Axes{"C"};
  }

  void Describe(const Shape&, PointArgs& args) const override {
    const auto scale = [&](int length) { return (length - rule_.align_corners) / 2.0; };
    args.given.count = 1;
    args.given.levels[0] = {1, scale(args.sizes[0].height), scale(args.sizes[0].width)};
    args.given.origin = 1;
    args.given.shift = rule_.align_corners ? 0 : -0.5;
    args.given.rule = rule_;
  }

  const ReadRule rule_;
  const bool channels_first_;
};

class AttentionOp : public PointOp {
 public:
  AttentionOp(const Attrs& attrs, Role role) : PointOp(attrs, role, kMaxLevels) {
    const std::string& listed = attrs.Raw("points_per_level");
    if (listed.empty()) return;
    counts_ = attrs.Reals("points_per_level", 0, kMaxPoints);
    Require(counts_.size() == size_t(levels_), "points_per_level must have one entry for each of ",
            "the ", levels_, " maps, got [", listed, "].");
  }

 private:
  std::optional<Axes> PointShapes(ShapeRules& rules) const override {
    rules.Set("L", levels_);
    if (!counts_.empty()) rules.Set("P", std::accumulate(counts_.begin(), counts_.end(), 0));
    const Axes axes = Axes{"N", "Q", "heads"} + (counts_.empty() ? Axes{"L", "P"} : Axes{"P"});
    rules.Input("points", axes + Axes{"2"}, INFINITY);
    rules.Input("weights", axes);
    rules.Unpaddable({"heads", "L"});
    if (!counts_.empty()) rules.Unpaddable({"P"});
    Require(!counts_.empty() || rules.Length("P") <= kMaxPoints, "a level may have at most ",
            kMaxPoints, " points, got ", rules.Length("P"), ".");
    RequireHeads(rules, rules.Length("heads"), "heads of points");
    return Axes{"N", "Q", "C"};
  }

  void Describe(const Shape& points, PointArgs& args) const override {
    args.heads = Divisor(points[2]);
    args.given.shift = -0.5;
    for (int l = 0; l < levels_; ++l) {
      args.given.count += counts_.empty() ? points[4] : counts_[l];
      args.given.levels[l] = {args.given.count, double(args.sizes[l].height),
                              double(args.sizes[l].width)};
    }
  }

  std::vector<double> counts_;
};

// Deformable im2col: the matrix that `deform_conv2d` multiplies by its kernel.
class DeformColumnsOp : public PointOp {
 public:
  DeformColumnsOp(const Attrs& attrs, Role role)
      : PointOp(attrs, role, 1), modulated_(attrs.Flag("modulated")) {
    const Size taps = attrs.Pair("kernel_size", 1, kMaxSide);
    const Size strides = attrs.Pair("strides", 1, kMaxSide);
    const Size padding = attrs.Pair("padding", 0, kMaxSide);
    const Size dilation = attrs.Pair("dilation_rate", 1, kMaxSide);
    const bool same = attrs.Flag("same");
    down_ = {taps.height, strides.height, dilation.height, padding.height, same};
    across_ = {taps.width, strides.width, dilation.width, padding.width, same};
  }

 private:
  int64_t taps() const { return int64_t{down_.size} * across_.size; }

  std::optional<Axes> PointShapes(ShapeRules& rules) const override {
    const char *pairs = "G * kh * kw * 2", *singles = "G * kh * kw";
    rules.Set("Ho", down_.Count(rules.Length("H")));
    rules.Set("Wo", across_.Count(rules.Length("W")));
    rules.Input("offsets", {"N", "Ho", "Wo", pairs}, INFINITY);
    int64_t groups = kUnknown;
    if (const int64_t length = rules.Length(pairs); length != kUnknown) {
      Require(length > 0 && length % (2 * taps()) == 0, "offsets must have ", pairs,
              " channels for G offset groups, a multiple of ", 2 * taps(), ", got ", length, ".");
      rules.Set(singles, length / 2);
      groups = length / (2 * taps());
    }
    rules.Input("mask", modulated_ ? Axes{"N", "Ho", "Wo", singles} : Axes{"0"});
    rules.Unpaddable({"Ho", "Wo", pairs, singles});
    RequireHeads(rules, groups, "offset groups");
    rules.Set("K", taps());
    return Axes{"N", "Ho", "Wo", "K", "C"};
  }

  void Describe(const Shape& offsets, PointArgs& args) const override {
    args.heads = Divisor(offsets[3] / (2 * taps()));
    args.given.count = 1;
    args.given.levels[0] = {1, 1, 1};
    args.given.is_convolution = true;
    ConvolutionTaps& taps = args.given.taps;
    taps.strides = {down_.stride, across_.stride};
    taps.dilation = {down_.dilation, across_.dilation};
    taps.padding = {down_.PaddingBefore(args.sizes[0].height),
                    across_.PaddingBefore(args.sizes[0].width)};
    taps.down = Divisor(down_.size);
    taps.across = Divisor(across_.size);
    taps.output_width = Divisor(offsets[2]);
  }

  const bool modulated_;
  SlidingWindow down_, across_;
};

const OpRegistration kOps = {
    Entry<GridSampleOp>("GridSample", "grid_sample", Role::kForward),
    Entry<GridSampleOp>("GridSampleGrad", "grid_sample", Role::kMapGradient),
    Entry<GridSampleOp>("GridSamplePointGrad", "grid_sample", Role::kPointGradient),
    Entry<AttentionOp>("DeformableAttention", "deformable_attention", Role::kForward),
    Entry<AttentionOp>("DeformableAttentionGrad", "deformable_attention", Role::kMapGradient),
    Entry<AttentionOp>("DeformableAttentionPointGrad", "deformable_attention",
                       Role::kPointGradient),
    Entry<DeformColumnsOp>("DeformColumns", "deform_conv2d", Role::kForward),
    Entry<DeformColumnsOp>("DeformColumnsGrad", "deform_conv2d", Role::kMapGradient),
    Entry<DeformColumnsOp>("DeformColumnsPointGrad", "deform_conv2d", Role::kPointGradient),
};

}  // namespace

}  // namespace roi
