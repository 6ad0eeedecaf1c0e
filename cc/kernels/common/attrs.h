// An op's attributes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cc/kernels/common/math.h"

namespace roi {

// An op's attributes as text, the one form that TensorFlow, XLA and a pipe can all carry. Lists
// are separated by commas. Each getter refuses a bad value in words that name the attribute.
class ROI_API Attrs {
 public:
  Attrs() = default;
  // From "name=value" words separated by spaces, as ToString writes them.
  explicit Attrs(const std::string& words);
  std::string ToString() const;

  void Set(const std::string& name, std::string value) { values_[name] = std::move(value); }

  bool Flag(const std::string& name) const { return Int(name, 0, 1); }
  int Int(const std::string& name, int least, int most) const;
  Size Pair(const std::string& name, int least, int most) const;
  // Reals are never NaN.
  double Real(const std::string& name, double least, double most) const;
  std::vector<double> Reals(const std::string& name, double least, double most) const;
  // The position of the value in `choices`.
  int Choice(const std::string& name, const std::vector<const char*>& choices) const;
  const std::string& Raw(const std::string& name) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace roi
