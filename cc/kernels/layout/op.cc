// Checks the shapes of the op that moves channels, and calls its kernel.
#include "cc/kernels/layout/op.h"

namespace roi {
namespace {

class MoveChannelsOp : public Op {
 public:
  explicit MoveChannelsOp(const Attrs& attrs) : to_front_(attrs.Flag("to_front")) {}

  void Shapes(ShapeRules& rules) const override {
    const Axes last = {"N", "H", "W", "C"}, first = {"N", "C", "H", "W"};
    rules.Input("features", to_front_ ? last : first);
    rules.Output(to_front_ ? first : last);
  }

  void Run(const Call& call, Context& context) const override {
    const Tensor& from = call.inputs[0];
    const int64_t rows = from.shape[1] * (to_front_ ? from.shape[2] : 1);
    const int64_t columns = from.shape[3] * (to_front_ ? 1 : from.shape[2]);
    TransposeImages({from.type, from.shape[0], rows, columns, from.data, call.outputs[0].data},
                    context);
  }

 private:
  bool to_front_;
};

const OpRegistration kOps = {
    Entry<MoveChannelsOp>("MoveChannels", "data_format"),
};

}  // namespace

}  // namespace roi
