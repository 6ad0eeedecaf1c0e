// Checks the attributes, shapes and indices of crop_masks and paste_masks, and calls their kernels.
#include "cc/kernels/masks/op.h"

#include "cc/kernels/common/cpu/check_indices.h"

namespace roi {
namespace {

// The height and the width, or zeros for an empty tensor, whose other sides may be huge.
Size LastTwo(const Tensor& tensor) {
  if (tensor.size() == 0) return {};
  return {int(tensor.shape.rbegin()[1]), int(tensor.shape.back())};
}

// masks, boxes, indices -> crops
class CropMasksOp : public Op {
 public:
  explicit CropMasksOp(const Attrs& attrs) : size_(attrs.Pair("output_size", 1, kMaxSide)) {}

  void Shapes(ShapeRules& rules) const override {
    rules.Input("masks", {"N", "M", "H", "W"});
    rules.Input("boxes", {"N", "K", "4"});
    rules.Input("indices", {"N", "K"}, -1);
    rules.Map("masks", "H", "W");
    rules.Set("h", size_.height);
    rules.Set("w", size_.width);
    rules.Output({"N", "K", "h", "w"});
  }

  void CheckValues(const Call& call, Context& context) const override {
    CheckIndices<int64_t>(context, "indices", call.inputs[2], call.inputs[0].shape[1],
                          "masks of an image", Padding::kAnyNegative);
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor &masks = call.inputs[0], &indices = call.inputs[2];
    CropArgs args{};
    args.layout.bins = size_;
    args.layout.sampling.aligned = true;
    args.layout.images = masks.shape[1];
    args.layout.level_count = 1;
    args.layout.levels[0] = {LastTwo(masks), /*scale=*/1};
    args.type = masks.type;
    args.box_count = indices.size();
    args.boxes_per_image = indices.shape[1];
    args.masks = masks.data;
    args.boxes = call.inputs[1].as<float>();
    args.indices = indices.as<int64_t>();
    args.crops = call.outputs[0].as<float>();
    CropMasks(args, context);
  }

 private:
  Size size_;
};

// masks, boxes, extent -> pasted. The image's size travels as the shape of `extent`.
class PasteMasksOp : public Op {
 public:
  PasteMasksOp(const Attrs& attrs, bool has_threshold)
      : has_threshold_(has_threshold),
        threshold_(has_threshold ? attrs.Real("threshold", -INFINITY, INFINITY) : 0) {}

  void Shapes(ShapeRules& rules) const override {
    std::optional<Axes> leading;
    if (rules.Rank(0) != kUnknown || rules.Rank(1) != kUnknown) {
      leading.emplace();
      const int64_t count = rules.Rank(0) != kUnknown ? rules.Rank(0) - 2 : rules.Rank(1) - 1;
      for (int axis = 0; axis < count; ++axis) leading->push_back(Text("N", axis));
    }
    rules.InputIfKnown("masks", leading + Axes{"h", "w"});
    rules.InputIfKnown("boxes", leading + Axes{"4"});
    rules.Input("extent", {"H", "W", "0"});
    rules.Map("masks", "h", "w");
    rules.Map("image_size", "H", "W");
    double pixels = 1;
    for (const std::string& axis : leading.value_or(Axes{}) + Axes{"H", "W"}) {
      pixels *= Max<int64_t>(rules.Length(axis), 0);
    }
    Require(pixels <= kMaxPastedPixels, "the result may hold at most ", kMaxPastedPixels,
            " pixels, got ", pixels, ". Paste fewer masks at a time.");
    rules.OutputIfKnown(leading + Axes{"H", "W"});
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor &masks = call.inputs[0], &boxes = call.inputs[1];
    const DType real = masks.type == DType::kFloat64 ? masks.type : DType::kFloat32;
    Require(boxes.type == real, "boxes must be ", NameOf(real), " beside ", NameOf(masks.type),
            " masks, got ", NameOf(boxes.type), ".");
    PasteArgs args{};
    args.type = masks.type;
    args.has_threshold = has_threshold_;
    args.threshold = threshold_;
    args.count = boxes.size() / 4;
    args.mask_size = LastTwo(masks);
    args.image_size = LastTwo(call.outputs[0]);
    args.masks = masks.data;
    args.boxes = boxes.data;
    args.pasted = call.outputs[0].data;
    PasteMasks(args, context);
  }

 private:
  bool has_threshold_;
  double threshold_;
};

const OpRegistration kOps = {
    Entry<CropMasksOp>("CropMasks", "crop_masks"),
    Entry<PasteMasksOp>("PasteMasks", "paste_masks", /*has_threshold=*/true),
    Entry<PasteMasksOp>("PasteMaskValues", "paste_masks", /*has_threshold=*/false),
};

}  // namespace

}  // namespace roi
