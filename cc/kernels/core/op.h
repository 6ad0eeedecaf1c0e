#pragma once

#include <memory>

#include "cc/kernels/core/attrs.h"
#include "cc/kernels/core/context.h"
#include "cc/kernels/core/shape_rules.h"

namespace roi {

struct Call {
  std::vector<Tensor> inputs, outputs;
};

// One op with its attributes. The constructor checks those; the methods run in the order below.
class Op {
 public:
  virtual ~Op() = default;

  virtual void Shapes(ShapeRules& rules) const = 0;
  // Called on the CPU only. A GPU cannot report without a wait, so its kernels skip bad values.
  virtual void CheckValues(const Call&, Context&) const {}
  // Not called if all outputs are empty. Writes every element of every output.
  virtual void Run(const Call& call, Context& context) const = 0;
};

struct OpEntry {
  std::string name;      // In TensorFlow, after "RoiOps>".
  std::string function;  // The public function that errors speak of.
  std::function<std::unique_ptr<Op>(const Attrs&)> make;
};

using OpTable = std::vector<OpEntry>;

// An entry that constructs `Class(attrs, extras...)`.
template <typename Class, typename... Extras>
OpEntry Entry(std::string name, std::string function, Extras... extras) {
  return {name, function,
          [=](const Attrs& attrs) { return std::make_unique<Class>(attrs, extras...); }};
}

}  // namespace roi
