// Axes whose length XLA learns only at run time, as after tf.boolean_mask.
//
// A custom call takes only static shapes. Such an axis is therefore filled up to its bound with
// rows that change nothing, and the results are trimmed again.
#pragma once

#include "cc/kernels/common/shape_rules.h"
#include "xla/hlo/builder/lib/constants.h"
#include "xla/hlo/builder/xla_builder.h"
#include "xla/shape_util.h"

namespace roi {

class DynamicAxes {
 public:
  DynamicAxes(const Signature& signature, const std::vector<xla::XlaOp>& inputs,
              const std::vector<xla::Shape>& shapes) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Axes& axes = signature.inputs[i].axes;
      for (size_t d = 0; d < axes.size(); ++d) {
        bounds_[axes[d]] = Max(bounds_[axes[d]], shapes[i].dimensions(d));
        if (!shapes[i].is_dynamic_dimension(d)) continue;
        lengths_.emplace(axes[d], xla::GetDimensionSize(inputs[i], d));
      }
    }
  }

  bool empty() const { return lengths_.empty(); }
  bool Contains(const std::string& axis) const { return lengths_.count(axis); }

  // A scalar that says whether all inputs that share a dynamic axis have one length along it.
  xla::XlaOp Agree(const Signature& signature, const std::vector<xla::XlaOp>& inputs) const {
    xla::XlaOp agree = xla::ConstantR0(inputs[0].builder(), true);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Axes& axes = signature.inputs[i].axes;
      for (size_t d = 0; d < axes.size(); ++d) {
        if (!Contains(axes[d])) continue;
        agree = agree & xla::Eq(xla::GetDimensionSize(inputs[i], d), lengths_.at(axes[d]));
      }
    }
    return agree;
  }

  // Makes `value` and its `shape` static.
  xla::XlaOp Fill(xla::XlaOp value, const Signature::Input& input, xla::Shape& shape) const {
    xla::XlaBuilder* builder = value.builder();
    for (size_t d = 0; d < input.axes.size(); ++d) {
      if (shape.is_dynamic_dimension(d)) value = xla::RemoveDynamicDimension(value, d);
      shape.set_dynamic_dimension(d, false);
    }
    for (size_t d = 0; d < input.axes.size(); ++d) {
      if (!Contains(input.axes[d])) continue;
      const int64_t bound = bounds_.at(input.axes[d]);
      const xla::XlaOp padding =
          xla::ConvertElementType(xla::ConstantR0(builder, input.padding), shape.element_type());
      value = xla::PadInDim(value, padding, d, 0, bound - shape.dimensions(d));
      shape.set_dimensions(d, bound);
      const xla::XlaOp row =
          xla::Iota(builder, xla::ShapeUtil::ChangeElementType(shape, xla::S32), d);
      value = xla::Select(xla::Lt(row, lengths_.at(input.axes[d])), value,
                          xla::Broadcast(padding, shape.dimensions()));
    }
    return value;
  }

  xla::XlaOp Trim(xla::XlaOp value, const Axes& axes) const {
    for (size_t d = 0; d < axes.size(); ++d) {
      if (Contains(axes[d])) value = xla::SetDimensionSize(value, lengths_.at(axes[d]), d);
    }
    return value;
  }

 private:
  std::map<std::string, int64_t> bounds_;
  std::map<std::string, xla::XlaOp> lengths_;
};

// The run-time shape of a tensor, as a vector of int32.
inline xla::XlaOp LengthsOf(xla::XlaOp value, const xla::Shape& shape) {
  std::vector<xla::XlaOp> lengths = {xla::ConstantR1<int32_t>(value.builder(), {})};
  for (size_t d = 0; d < shape.dimensions().size(); ++d) {
    lengths.push_back(xla::Reshape(xla::GetDimensionSize(value, d), {1}));
  }
  return xla::ConcatInDim(value.builder(), lengths, 0);
}

// `result` if `holds`, and otherwise values that cannot pass for right: NaN, the least integer, or
// true. tf_roi_ops/_core/run_time_checks.py has the same ones.
inline xla::XlaOp InvalidUnless(xla::XlaOp holds, xla::XlaOp result, const xla::Shape& shape) {
  xla::XlaBuilder* builder = result.builder();
  const xla::PrimitiveType type = shape.element_type();
  const xla::XlaOp invalid = type == xla::PRED || type == xla::U8 ? xla::MaxValue(builder, type)
                             : xla::ShapeUtil::ElementIsFloating(shape)
                                 ? xla::NanValue(builder, type)
                                 : xla::MinValue(builder, type);
  return xla::Select(holds, result, xla::Broadcast(invalid, shape.dimensions()));
}

}  // namespace roi
