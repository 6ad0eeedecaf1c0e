#include "cc/kernels/nms/op.h"

#include "cc/kernels/core/limits.h"

namespace roi {
namespace {

// boxes, scores, classes -> indices, count
class NmsOp : public Op {
 public:
  explicit NmsOp(const Attrs& attrs)
      : max_output_size_(attrs.Int("max_output_size", 0, kMaxKeptBoxes)),
        iou_threshold_(attrs.Real("iou_threshold", 0, 1)),
        score_threshold_(attrs.Real("score_threshold", -INFINITY, INFINITY)),
        class_aware_(attrs.Flag("class_aware")) {}

  void Shapes(ShapeRules& rules) const override {
    const int64_t rank = rules.Rank(0) != kUnknown ? rules.Rank(0) - 1 : rules.Rank(1);
    std::optional<Axes> batch;
    if (rank != kUnknown || rules.Rank(0) != kUnknown) batch = rank >= 2 ? Axes{"B"} : Axes{};
    rules.InputIfKnown("boxes", batch + Axes{"N", "4"});
    rules.InputIfKnown("scores", batch + Axes{"N"}, NAN);
    rules.InputIfKnown("classes", class_aware_ ? batch + Axes{"N"} : Axes{"0"});
    rules.Indexed("boxes", "N");
    rules.Set("K", max_output_size_);
    rules.OutputIfKnown(batch + Axes{"K"});
    rules.OutputIfKnown(batch);
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor &boxes = call.inputs[0], &scores = call.inputs[1], &counts = call.outputs[1];
    Nms({boxes.type, scores.type, max_output_size_, iou_threshold_, score_threshold_, counts.size(),
         BoxLists::Of(boxes), scores.data, class_aware_ ? call.inputs[2].as<int64_t>() : nullptr,
         call.outputs[0].as<int32_t>(), counts.as<int32_t>()},
        context);
  }

 private:
  int max_output_size_;
  double iou_threshold_, score_threshold_;
  bool class_aware_;
};

}  // namespace

OpTable NmsOps() { return {Entry<NmsOp>("Nms", "nms")}; }

}  // namespace roi
