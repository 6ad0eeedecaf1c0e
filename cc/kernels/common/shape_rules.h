// Shape checking and inference.
//
// An op states its shapes once, with named axes. The same statement serves TensorFlow's shape
// inference, where lengths may be unknown, the check before each run, and XLA's dynamic axes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cc/kernels/common/tensor.h"

namespace roi {

constexpr int64_t kUnknown = -1;

// No value means that even the rank is unknown.
using PartialShape = std::optional<Shape>;

// A name such as "R", or a fixed length such as "4", for each axis.
using Axes = std::vector<std::string>;

Axes operator+(Axes first, const Axes& second);
std::optional<Axes> operator+(const std::optional<Axes>& first, const Axes& second);

struct Signature {
  struct Input {
    std::string name;
    Axes axes;
    double padding;  // Rows that hold this value change no other row's result.
  };
  struct Output {
    PartialShape shape;
    Axes axes;
  };

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  Axes unpaddable;  // Axes whose length changes the result, such as a map's height.
};

class ShapeRules {
 public:
  explicit ShapeRules(const std::vector<PartialShape>& inputs) : inputs_(inputs) {}

  // Matches the next input with `axes`. All axes of one name must have one length.
  void Input(const std::string& name, const Axes& axes, double padding = 0);
  void Output(const Axes& axes);
  // These three take axes that follow from the rank of an input, which may be unknown.
  void InputIfKnown(const std::string& name, const std::optional<Axes>& axes, double padding = 0);
  void OutputIfKnown(const std::optional<Axes>& axes);
  void OutputLike(size_t input);

  // States that `height` and `width` span a map, whose cells must fit an int32 index.
  void Map(const std::string& name, const std::string& height, const std::string& width);
  // Matches the next inputs with one map or a pyramid, [N, H, W, C]. Returns the axes of each.
  std::vector<Axes> Maps(int levels);
  void Unpaddable(const Axes& axes) { signature_.unpaddable = signature_.unpaddable + axes; }
  // States that an int32 must be able to number the axis.
  void Indexed(const std::string& name, const std::string& axis) const;

  // States that an axis of the inputs so far is really `other`. The op has compared their lengths.
  void Rename(const std::string& axis, const std::string& other);

  void Set(const std::string& axis, int64_t length) { lengths_[axis] = length; }
  int64_t Length(const std::string& axis) const;
  int64_t Rank(size_t input) const;

  Signature Finish() &&;

 private:
  const std::vector<PartialShape>& inputs_;
  std::map<std::string, int64_t> lengths_;
  Signature signature_;
};

}  // namespace roi
