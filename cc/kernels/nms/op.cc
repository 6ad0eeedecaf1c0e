// Checks the attributes and shapes of nms and multiclass_nms, and calls their kernel.
#include "cc/kernels/nms/op.h"

#include "cc/kernels/common/limits.h"

namespace roi {
namespace {

// What both functions share. With `at_run_time`, the last two inputs are the thresholds.
class SuppressionOp : public Op {
 public:
  SuppressionOp(const Attrs& attrs, bool at_run_time)
      : format_(BoxFormat::Of(attrs)),
        max_output_size_(attrs.Int("max_output_size", 0, kMaxKeptBoxes)),
        iou_threshold_(at_run_time ? 0 : attrs.Real("iou_threshold", 0, 1)),
        score_threshold_(at_run_time ? 0 : attrs.Real("score_threshold", -INFINITY, INFINITY)),
        at_run_time_(at_run_time) {}

  void CheckValues(const Call& call, Context&) const override {
    const double iou = IouThreshold(call).value();
    if (!(0 <= iou && iou <= 1)) {
      Fail(Fault::kBadValue, "iou_threshold must be a number from 0 to 1, got ", iou, ".");
    }
    if (std::isnan(ScoreThreshold(call).value())) {
      Fail(Fault::kBadValue, "score_threshold must be a number, got nan.");
    }
  }

 protected:
  // `rank` is that of an input with one axis after its batch axes.
  static std::optional<Axes> BatchAxes(int64_t rank) { return rank >= 2 ? Axes{"B"} : Axes{}; }

  void ThresholdsAndSize(ShapeRules& rules) const {
    if (at_run_time_) {
      rules.Input("iou_threshold", {});
      rules.Input("score_threshold", {});
    }
    rules.Set("K", max_output_size_);
  }

  // The first inputs are boxes and scores, and the last outputs indices and counts.
  NmsArgs ArgsOf(const Call& call, int max_per_class) const {
    const Tensor &boxes = call.inputs[0], &scores = call.inputs[1], &counts = call.outputs.back();
    NmsArgs args{};
    args.box_type = boxes.type;
    args.score_type = scores.type;
    args.format = format_;
    args.sigma = 1;
    args.iou_threshold = IouThreshold(call);
    args.score_threshold = ScoreThreshold(call);
    args.max_output_size = max_output_size_;
    args.max_per_class = max_per_class;
    args.images = counts.size();
    args.candidates = scores.size() / args.images;
    const bool has_class_axis =
        args.candidates > 0 && scores.shape.size() > counts.shape.size() + 1;
    args.classes = has_class_axis ? scores.shape.back() : 1;
    args.box_count = args.candidates > 0 ? boxes.size() / format_.numbers() / args.images : 0;
    args.shares_boxes = args.box_count < args.candidates;
    args.most_kept =
        Min<int64_t>(Min(max_output_size_, args.candidates), int64_t{max_per_class} * args.classes);
    args.boxes = boxes.data;
    args.scores = scores.data;
    args.indices = call.outputs.rbegin()[1].as<int32_t>();
    args.counts = counts.as<int32_t>();
    return args;
  }

  const BoxFormat format_;

 private:
  Threshold IouThreshold(const Call& call) const {
    return {iou_threshold_, at_run_time_ ? call.inputs.rbegin()[1].as<double>() : nullptr};
  }
  Threshold ScoreThreshold(const Call& call) const {
    return {score_threshold_, at_run_time_ ? call.inputs.back().as<double>() : nullptr};
  }

  int max_output_size_;
  double iou_threshold_, score_threshold_;
  bool at_run_time_;
};

// boxes, scores, classes -> indices, count
class NmsOp : public SuppressionOp {
 public:
  NmsOp(const Attrs& attrs, bool at_run_time)
      : SuppressionOp(attrs, at_run_time), class_aware_(attrs.Flag("class_aware")) {}

  void Shapes(ShapeRules& rules) const override {
    const int64_t rank = rules.Rank(0) != kUnknown ? rules.Rank(0) - 1 : rules.Rank(1);
    std::optional<Axes> batch;
    if (rank != kUnknown || rules.Rank(0) != kUnknown) batch = BatchAxes(rank);
    rules.InputIfKnown("boxes", batch + Axes{"N", format_.axis()});
    rules.InputIfKnown("scores", batch + Axes{"N"}, NAN);
    rules.InputIfKnown("classes", class_aware_ ? batch + Axes{"N"} : Axes{"0"});
    ThresholdsAndSize(rules);
    rules.Indexed("boxes", "N");
    rules.OutputIfKnown(batch + Axes{"K"});
    rules.OutputIfKnown(batch);
  }

  void Run(const Call& call, Context& context) const override {
    NmsArgs args = ArgsOf(call, kMaxKeptBoxes);
    if (class_aware_) args.labels = call.inputs[2].as<int64_t>();
    Nms(args, context);
  }

 private:
  bool class_aware_;
};

// boxes, scores -> boxes, scores, classes, indices, count
class MulticlassNmsOp : public SuppressionOp {
 public:
  MulticlassNmsOp(const Attrs& attrs, bool at_run_time)
      : SuppressionOp(attrs, at_run_time),
        max_per_class_(attrs.Int("max_per_class", 0, kMaxKeptBoxes)),
        method_(Suppression(attrs.Choice("method", {"hard", "linear", "gaussian"}))),
        sigma_(attrs.Real("sigma", 1 / kMaxScale, kMaxScale)),
        class_agnostic_(attrs.Flag("class_agnostic")) {
    Require(!class_agnostic_ || max_per_class_ == kMaxKeptBoxes,
            "max_per_class must be left out with class_agnostic, got ", max_per_class_, ".");
  }

  void Shapes(ShapeRules& rules) const override {
    std::optional<Axes> batch, boxes;
    if (rules.Rank(1) != kUnknown) batch = BatchAxes(rules.Rank(1) - 1);
    if (batch && rules.Rank(0) != kUnknown) {
      const bool for_each_class = rules.Rank(0) > int64_t(batch->size()) + 2;
      boxes = batch + (for_each_class ? Axes{"N", "C", format_.axis()} : Axes{"N", format_.axis()});
    }
    rules.InputIfKnown("boxes", boxes);
    rules.InputIfKnown("scores", batch + Axes{"N", "C"}, NAN);
    ThresholdsAndSize(rules);
    const int64_t rows = rules.Length("N"), classes = rules.Length("C");
    Require(Max<double>(rows, 0) * Max<double>(classes, 0) <= kMaxIndex, "scores may hold at most ",
            kMaxIndex, " values for an image, got ", rows, " x ", classes, ".");
    rules.OutputIfKnown(batch + Axes{"K", format_.axis()});
    for (int column = 0; column < 3; ++column) rules.OutputIfKnown(batch + Axes{"K"});
    rules.OutputIfKnown(batch);
  }

  void Run(const Call& call, Context& context) const override {
    NmsArgs args = ArgsOf(call, max_per_class_);
    args.method = method_;
    args.sigma = sigma_;
    args.kept_boxes = call.outputs[0].data;
    args.kept_scores = call.outputs[1].data;
    args.kept_classes = call.outputs[2].as<int32_t>();
    class_agnostic_&& args.classes > 1 ? AcrossClasses(args, context) : Nms(args, context);
  }

 private:
  static void AcrossClasses(NmsArgs args, Context& context) {
    BestClassArgs best{args, args.candidates / args.classes};
    const int64_t bytes = args.images * best.rows * SizeOf(args.score_type);
    args.scores = best.best_scores = context.Scratch<char>(bytes);
    if (!args.shares_boxes) {
      args.boxes = best.best_boxes = context.Scratch<char>(bytes * args.format.numbers());
    }
    args.candidates = args.box_count = best.rows;
    args.classes = 1;
    args.shares_boxes = false;
    args.most_kept = Min(args.max_output_size, best.rows);
    FindBestScores(best, context);
    Nms(args, context);
    NameKeptClasses(best, context);
  }

  int max_per_class_;
  Suppression method_;
  double sigma_;
  bool class_agnostic_;
};

const OpRegistration kOps = {
    Entry<NmsOp>("Nms", "nms", /*at_run_time=*/false),
    Entry<NmsOp>("NmsAtRunTime", "nms", /*at_run_time=*/true),
    Entry<MulticlassNmsOp>("MulticlassNms", "multiclass_nms", /*at_run_time=*/false),
    Entry<MulticlassNmsOp>("MulticlassNmsAtRunTime", "multiclass_nms", /*at_run_time=*/true),
};

}  // namespace

}  // namespace roi
