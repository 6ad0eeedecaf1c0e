// Checks the attributes and shapes of match_boxes, and calls its kernel.
#include "cc/kernels/matching/op.h"

namespace roi {
namespace {

// boxes, targets -> indices, iou
class MatchBoxesOp : public Op {
 public:
  explicit MatchBoxesOp(const Attrs& attrs)
      : format_(BoxFormat::Of(attrs)),
        positive_threshold_(attrs.Real("positive_threshold", 0, 1)),
        negative_threshold_(attrs.Real("negative_threshold", 0, 1)),
        keep_best_(attrs.Flag("keep_best")) {
    Require(negative_threshold_ <= positive_threshold_, "negative_threshold must not be above ",
            "positive_threshold, got ", negative_threshold_, " and ", positive_threshold_, ".");
  }

  void Shapes(ShapeRules& rules) const override {
    const std::optional<Axes> matches = TwoBoxLists(rules, "boxes", "targets", format_) + Axes{"N"};
    rules.Indexed("targets", "M");
    rules.OutputIfKnown(matches);
    rules.OutputIfKnown(matches);
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor &boxes = call.inputs[0], &targets = call.inputs[1];
    MatchArgs args{};
    args.type = boxes.type;
    args.rule.format = format_;
    args.positive_threshold = positive_threshold_;
    args.negative_threshold = negative_threshold_;
    args.keep_best = keep_best_;
    args.images = CountImages(boxes, targets);
    args.boxes = BoxLists::Of(boxes);
    args.targets = BoxLists::Of(targets);
    args.indices = call.outputs[0].as<int32_t>();
    args.iou = call.outputs[1].data;
    MatchBoxes(args, context);
  }

 private:
  BoxFormat format_;
  double positive_threshold_, negative_threshold_;
  bool keep_best_;
};

const OpRegistration kOps = {
    Entry<MatchBoxesOp>("MatchBoxes", "match_boxes"),
};

}  // namespace

}  // namespace roi
