// Matches shapes with named axes, and words the errors for those that do not fit.
#include "cc/kernels/common/shape_rules.h"

#include <algorithm>

#include "cc/kernels/common/error.h"
#include "cc/kernels/common/limits.h"

namespace roi {
namespace {

std::string Describe(const Axes& axes) {
  std::string text;
  for (const std::string& axis : axes) text += (text.empty() ? "" : ", ") + axis;
  return "[" + text + "]";
}

std::string Describe(const Shape& shape) {
  Axes lengths;
  for (int64_t length : shape) lengths.push_back(length < 0 ? "?" : std::to_string(length));
  return Describe(lengths);
}

bool IsFixed(const std::string& axis) { return '0' <= axis[0] && axis[0] <= '9'; }

}  // namespace

Axes operator+(Axes first, const Axes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<Axes> operator+(const std::optional<Axes>& first, const Axes& second) {
  return first ? std::optional(*first + second) : std::nullopt;
}

int64_t ShapeRules::Length(const std::string& axis) const {
  if (IsFixed(axis)) return std::stoll(axis);
  const auto found = lengths_.find(axis);
  return found == lengths_.end() ? kUnknown : found->second;
}

int64_t ShapeRules::Rank(size_t input) const {
  return input < inputs_.size() && inputs_[input] ? inputs_[input]->size() : kUnknown;
}

void ShapeRules::Input(const std::string& name, const Axes& axes, double padding) {
  Require(signature_.inputs.size() < inputs_.size(), "the input ", name, " is missing.");
  const PartialShape& shape = inputs_[signature_.inputs.size()];
  signature_.inputs.push_back({name, axes, padding});
  if (!shape) return;

  bool fits = shape->size() == axes.size();
  for (size_t i = 0; fits && i < axes.size(); ++i) {
    const int64_t wanted = Length(axes[i]);
    fits = wanted == kUnknown || (*shape)[i] == kUnknown || (*shape)[i] == wanted;
  }
  if (!fits) {
    std::string known;
    for (const std::string& axis : axes) {
      if (IsFixed(axis) || Length(axis) == kUnknown) continue;
      known += Text(known.empty() ? " with " : ", ", axis, " = ", Length(axis));
    }
    Fail(Fault::kBadCall, name, " must have shape ", Describe(axes), known, ", got ",
         Describe(*shape), ".");
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    if ((*shape)[i] != kUnknown) Set(axes[i], (*shape)[i]);
  }
}

void ShapeRules::Output(const Axes& axes) {
  Shape shape;
  double elements = 1;
  for (const std::string& axis : axes) {
    shape.push_back(Length(axis));
    elements *= Max<int64_t>(shape.back(), 1);
  }
  if (elements > kMaxElements) {
    Fail(Fault::kOutOfMemory, "a result of shape ", Describe(shape), " is too large to allocate.");
  }
  signature_.outputs.push_back({shape, axes});
}

void ShapeRules::InputIfKnown(const std::string& name, const std::optional<Axes>& axes,
                              double padding) {
  if (axes) return Input(name, *axes, padding);
  signature_.inputs.push_back({name, {}, padding});
}

void ShapeRules::OutputIfKnown(const std::optional<Axes>& axes) {
  if (axes) return Output(*axes);
  signature_.outputs.emplace_back();
}

void ShapeRules::OutputLike(size_t input) {
  OutputIfKnown(inputs_[input] ? std::optional(signature_.inputs[input].axes) : std::nullopt);
}

void ShapeRules::Map(const std::string& name, const std::string& height, const std::string& width) {
  const Shape size = {Length(height), Length(width)};
  if (Max<double>(size[0], 1) * Max<double>(size[1], 1) > kMaxIndex) {
    Fail(Fault::kBadCall, "the height times the width of ", name, " must be at most ", kMaxIndex,
         ", got ", Describe(size), ".");
  }
  Unpaddable({height, width});
}

std::vector<Axes> ShapeRules::Maps(int levels) {
  std::vector<Axes> maps;
  for (int l = 0; l < levels; ++l) {
    const std::string number = levels == 1 ? "" : std::to_string(l);
    const std::string name = levels == 1 ? "features" : "features[" + number + "]";
    maps.push_back({"N", "H" + number, "W" + number, "C"});
    Input(name, maps[l]);
    Map(name, maps[l][1], maps[l][2]);
  }
  return maps;
}

void ShapeRules::Indexed(const std::string& name, const std::string& axis) const {
  Require(Length(axis) <= kMaxIndex, name, " may hold at most ", kMaxIndex, " boxes, got ",
          Length(axis), ".");
}

void ShapeRules::Rename(const std::string& axis, const std::string& other) {
  for (Signature::Input& input : signature_.inputs) {
    std::replace(input.axes.begin(), input.axes.end(), axis, other);
  }
}

Signature ShapeRules::Finish() && {
  Require(signature_.inputs.size() == inputs_.size(), "expected ", signature_.inputs.size(),
          " inputs, got ", inputs_.size(), ".");
  return std::move(signature_);
}

}  // namespace roi
