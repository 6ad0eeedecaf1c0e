// Checks the inputs of the ops that work out batch indices, and calls their kernels.
#include "cc/kernels/roi/batch_indices.h"

namespace roi {
namespace {

void CheckFunction(const Attrs& attrs) {
  attrs.Choice("function",
               {"roi_align", "multilevel_roi_align", "roi_pool", "ps_roi_pool", "ps_roi_align"});
}

// features, boxes, counts, box_count -> batch_indices. The number of boxes is also given as a
// value, because under XLA their shape may only be an upper bound.
class IndicesFromCounts : public Op {
 public:
  explicit IndicesFromCounts(const Attrs& attrs)
      : source_(Source(attrs.Choice("source", {"boxes_per_image", "rows", "one_image"}))) {
    CheckFunction(attrs);
  }

  void Shapes(ShapeRules& rules) const override {
    rules.Input("features", {"N", "H", "W", "C"});
    rules.Input("boxes", {"R", "4"});
    rules.Input("boxes_per_image", {source_ == Source::kBoxesPerImage ? "N" : "B"});
    rules.Input("box_count", {});
    const int64_t images = rules.Length("N"), lists = rules.Length("B");
    if (images != kUnknown && lists != kUnknown && images != lists) {
      Require(source_ != Source::kOneImage, "boxes of shape [R, 4] need batch_indices or ",
              "boxes_per_image unless features hold one image, got ", images, " images.");
      Fail(Fault::kBadCall, "boxes must have a row for each of the ", images,
           " images in features, got ", lists, " rows.");
    }
    rules.Rename("B", "N");
    rules.Output({"R"});
  }

  void CheckValues(const Call& call, Context&) const override {
    const int64_t* counts = call.inputs[2].as<int64_t>();
    const int64_t box_count = *call.inputs[3].as<int64_t>();
    double total = 0;  // Cannot overflow.
    for (int64_t image = 0; image < call.inputs[2].size(); ++image) {
      if (counts[image] < 0) {
        Fail(Fault::kBadValue, "boxes_per_image[", image, "] must not be negative, got ",
             counts[image], ".");
      }
      total += counts[image];
    }
    if (total != box_count) {
      Fail(Fault::kBadValue, "boxes_per_image must sum to the number of boxes, ", box_count,
           ", got ", total, ".");
    }
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor &counts = call.inputs[2], &indices = call.outputs[0];
    ExpandCounts({counts.as<int64_t>(), call.inputs[3].as<int64_t>(), counts.size(), indices.size(),
                  indices.as<int64_t>()},
                 context);
  }

 private:
  enum class Source { kBoxesPerImage, kRows, kOneImage };
  Source source_;
};

// boxes [R, 5] -> batch_indices
class IndicesFromColumn : public Op {
 public:
  explicit IndicesFromColumn(const Attrs& attrs) { CheckFunction(attrs); }

  void Shapes(ShapeRules& rules) const override {
    rules.Input("boxes", {"R", "5"});
    rules.Output({"R"});
  }

  void CheckValues(const Call& call, Context&) const override {
    const Tensor& boxes = call.inputs[0];
    WithBoxType(boxes.type, [&](auto real) {
      for (int64_t box = 0; box < boxes.shape[0]; ++box) {
        const auto value = boxes.as<decltype(real)>()[box * 5];
        if (IsWholeIndex(value)) continue;
        Fail(Fault::kBadValue, "boxes[", box, ", 0] must be a batch index, got ", value, ".");
      }
    });
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor& boxes = call.inputs[0];
    ReadIndexColumn({boxes.type, boxes.data, boxes.shape[0], call.outputs[0].as<int64_t>()},
                    context);
  }
};

const OpRegistration kOps = {
    Entry<IndicesFromCounts>("IndicesFromCounts", ""),
    Entry<IndicesFromColumn>("IndicesFromColumn", ""),
};

}  // namespace

}  // namespace roi
