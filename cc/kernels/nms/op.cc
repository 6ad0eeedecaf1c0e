#include "cc/kernels/nms/op.h"

#include "cc/kernels/core/limits.h"

namespace roi {
namespace {

// boxes, scores, classes, and with `at_run_time` the two thresholds -> indices, count
class NmsOp : public Op {
 public:
  NmsOp(const Attrs& attrs, bool at_run_time)
      : max_output_size_(attrs.Int("max_output_size", 0, kMaxKeptBoxes)),
        iou_threshold_(at_run_time ? 0 : attrs.Real("iou_threshold", 0, 1)),
        score_threshold_(at_run_time ? 0 : attrs.Real("score_threshold", -INFINITY, INFINITY)),
        class_aware_(attrs.Flag("class_aware")),
        at_run_time_(at_run_time) {}

  void Shapes(ShapeRules& rules) const override {
    const int64_t rank = rules.Rank(0) != kUnknown ? rules.Rank(0) - 1 : rules.Rank(1);
    std::optional<Axes> batch;
    if (rank != kUnknown || rules.Rank(0) != kUnknown) batch = rank >= 2 ? Axes{"B"} : Axes{};
    rules.InputIfKnown("boxes", batch + Axes{"N", "4"});
    rules.InputIfKnown("scores", batch + Axes{"N"}, NAN);
    rules.InputIfKnown("classes", class_aware_ ? batch + Axes{"N"} : Axes{"0"});
    if (at_run_time_) {
      rules.Input("iou_threshold", {});
      rules.Input("score_threshold", {});
    }
    rules.Indexed("boxes", "N");
    rules.Set("K", max_output_size_);
    rules.OutputIfKnown(batch + Axes{"K"});
    rules.OutputIfKnown(batch);
  }

  void CheckValues(const Call& call, Context&) const override {
    if (!at_run_time_) return;
    const double iou = *call.inputs[3].as<double>(), score = *call.inputs[4].as<double>();
    if (!(0 <= iou && iou <= 1)) {
      Fail(Fault::kBadValue, "iou_threshold must be a number from 0 to 1, got ", iou, ".");
    }
    if (std::isnan(score)) Fail(Fault::kBadValue, "score_threshold must be a number, got nan.");
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor &boxes = call.inputs[0], &scores = call.inputs[1], &counts = call.outputs[1];
    NmsArgs args{};
    args.box_type = boxes.type;
    args.score_type = scores.type;
    args.max_output_size = max_output_size_;
    args.iou_threshold = {iou_threshold_, at_run_time_ ? call.inputs[3].as<double>() : nullptr};
    args.score_threshold = {score_threshold_, at_run_time_ ? call.inputs[4].as<double>() : nullptr};
    args.images = counts.size();
    args.boxes = BoxLists::Of(boxes);
    args.scores = scores.data;
    if (class_aware_) args.classes = call.inputs[2].as<int64_t>();
    args.indices = call.outputs[0].as<int32_t>();
    args.counts = counts.as<int32_t>();
    Nms(args, context);
  }

 private:
  int max_output_size_;
  double iou_threshold_, score_threshold_;
  bool class_aware_, at_run_time_;
};

}  // namespace

OpTable NmsOps() {
  return {Entry<NmsOp>("Nms", "nms", false), Entry<NmsOp>("NmsAtRunTime", "nms", true)};
}

}  // namespace roi
