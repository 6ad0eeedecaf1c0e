// Checks the shapes of linear_assignment, and calls its kernel.
#include "cc/kernels/assignment/op.h"

#include "cc/kernels/common/limits.h"
#include "cc/kernels/common/op.h"

namespace roi {
namespace {

// costs, valid -> indices, queries
class LinearAssignmentOp : public Op {
 public:
  explicit LinearAssignmentOp(const Attrs&) {}

  void Shapes(ShapeRules& rules) const override {
    std::optional<Axes> leading;
    if (rules.Rank(0) != kUnknown) {
      leading.emplace();
      for (int axis = 0; axis < rules.Rank(0) - 2; ++axis) leading->push_back(Text("B", axis));
    }
    rules.InputIfKnown("costs", leading + Axes{"Q", "T"}, kUnreached);
    rules.InputIfKnown("valid", leading + Axes{"T"});
    const int64_t queries = rules.Length("Q"), targets = rules.Length("T");
    Require(Min(queries, targets) <= kMaxAssignedPairs && Max(queries, targets) <= kMaxIndex,
            "the shorter side of costs must be at most ", kMaxAssignedPairs, " and the longer ",
            kMaxIndex, ", got ", queries, " x ", targets, ".");
    rules.OutputIfKnown(leading + Axes{"Q"});
    rules.OutputIfKnown(leading + Axes{"T"});
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor& costs = call.inputs[0];
    AssignmentArgs args{};
    args.type = costs.type;
    args.queries = costs.shape.end()[-2];
    args.targets = costs.shape.back();
    args.images =
        (call.outputs[0].size() + call.outputs[1].size()) / (int64_t{args.queries} + args.targets);
    args.costs = costs.data;
    args.valid = call.inputs[1].as<uint8_t>();
    args.target_of_query = call.outputs[0].as<int32_t>();
    args.query_of_target = call.outputs[1].as<int32_t>();
    LinearAssignment(args, context);
  }
};

const OpRegistration kOps = {
    Entry<LinearAssignmentOp>("LinearAssignment", "linear_assignment"),
};

}  // namespace

}  // namespace roi
