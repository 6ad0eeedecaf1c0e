// Checks the attributes and shapes of box_iou and its gradient, and calls their kernels.
#include "cc/kernels/iou/op.h"

#include <algorithm>

#include "cc/kernels/common/limits.h"

namespace roi {
namespace {

enum class Role {
  kForward,   // boxes1, boxes2, row_starts -> overlaps
  kGradient,  // ..., upstream -> the gradient of the one that `argument` names
};

class BoxIouOp : public Op {
 public:
  BoxIouOp(const Attrs& attrs, Role role)
      : rule_{BoxFormat::Of(attrs),
              OverlapMode(attrs.Choice("mode", {"iou", "iof", "giou", "diou", "ciou"})),
              attrs.Int("offset", 0, 1)},
        paired_(attrs.Flag("paired")),
        ragged_(attrs.Flag("ragged")),
        role_(role),
        argument_(role == Role::kGradient ? attrs.Choice("argument", {"boxes1", "boxes2"}) : 0) {
    Require(!(paired_ && ragged_), "paired and ragged exclude each other.");
    if (!rule_.format.is_rotated) return;
    Require(rule_.mode != OverlapMode::kGiou && rule_.mode != OverlapMode::kCiou,
            "mode must be 'iou', 'iof' or 'diou' with a rotated box_format, got '",
            attrs.Raw("mode"), "'.");
    Require(rule_.offset == 0, "offset must be 0 with a rotated box_format, got 1.");
  }

  void Shapes(ShapeRules& rules) const override {
    const std::optional<Axes> overlaps =
        paired_   ? PairAxes(rules)
        : ragged_ ? RaggedAxes(rules)
                  : TwoBoxLists(rules, "boxes1", "boxes2", rule_.format) + Axes{"N", "M"};
    rules.Input("row_starts", {ragged_ ? "B" : "0"}, kMaxElements);
    Require(!ragged_ || rules.Length("B") != 0 || rules.Length("N") <= 0,
            "boxes2 holds no image for the ", rules.Length("N"), " boxes of boxes1.");
    if (role_ == Role::kForward) return rules.OutputIfKnown(overlaps);
    rules.InputIfKnown("upstream", overlaps);
    rules.OutputLike(argument_);
  }

  void CheckValues(const Call& call, Context&) const override {
    const int64_t *starts = call.inputs[2].as<int64_t>(), *end = starts + call.inputs[2].size();
    if (starts == end || (*starts >= 0 && std::is_sorted(starts, end))) return;
    Fail(Fault::kBadValue, "row_starts must not be negative or fall.");
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor &first = call.inputs[0], &second = call.inputs[1];
    const int numbers = rule_.format.numbers();
    const auto lists = [&](const Tensor& boxes) {
      return BoxLists::Of(
          paired_ ? Tensor{boxes.type, {boxes.size() / numbers, numbers}, boxes.data} : boxes);
    };
    IouArgs args{};
    args.type = first.type;
    args.rule = rule_;
    args.paired = paired_;
    args.first = lists(first);
    args.second = lists(second);
    if (ragged_) {
      args.first = {first.data, second.shape[0], first.shape[0], false,
                    call.inputs[2].as<int64_t>()};
    }
    args.rows = args.first;
    if (args.first.shared) args.rows.lists = args.second.lists;
    if (role_ == Role::kForward) {
      args.overlaps = call.outputs[0].data;
      return BoxIou(args, context);
    }
    args.upstream = call.inputs[3].data;
    args.of_first = argument_ == 0;
    args.gradient = call.outputs[0].data;
    BoxIouGradient(args, context);
  }

 private:
  Axes RaggedAxes(ShapeRules& rules) const {
    rules.Input("boxes1", {"N", rule_.format.axis()});
    rules.Input("boxes2", {"B", "M", rule_.format.axis()});
    return {"N", "M"};
  }

  std::optional<Axes> PairAxes(ShapeRules& rules) const {
    const int64_t rank = Max(rules.Rank(0), rules.Rank(1));
    Axes pairs;
    for (int64_t axis = 1; axis < rank; ++axis) pairs.push_back(rank == 2 ? "N" : Text("N", axis));
    rules.Input("boxes1", pairs + Axes{rule_.format.axis()});
    rules.Input("boxes2", pairs + Axes{rule_.format.axis()});
    return rank == kUnknown ? std::nullopt : std::optional(pairs);
  }

  OverlapRule rule_;
  bool paired_, ragged_;
  Role role_;
  int argument_;
};

const OpRegistration kOps = {
    Entry<BoxIouOp>("BoxIou", "box_iou", Role::kForward),
    Entry<BoxIouOp>("BoxIouGrad", "box_iou", Role::kGradient),
};

}  // namespace

}  // namespace roi
