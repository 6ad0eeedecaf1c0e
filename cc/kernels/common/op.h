// The interface that every op implements, and the registry that finds ops by name.
#pragma once

#include <memory>

#include "cc/kernels/common/attrs.h"
#include "cc/kernels/common/context.h"
#include "cc/kernels/common/shape_rules.h"

namespace roi {

struct Call {
  std::vector<Tensor> inputs, outputs;
};

// One op with its attributes. The constructor checks those; the methods run in the order below.
class Op {
 public:
  virtual ~Op() = default;

  virtual void Shapes(ShapeRules& rules) const = 0;
  // Refuses bad contents of a tensor, on the CPU only. A GPU cannot report an error without making
  // the host wait, so its kernels give NaN for bad values.
  virtual void CheckValues(const Call&, Context&) const {}
  // Writes every element of every output. It is not called if all outputs are empty.
  virtual void Run(const Call& call, Context& context) const = 0;
};

struct OpEntry {
  std::string name;      // In TensorFlow, after "RoiOps>".
  std::string function;  // The public function that errors speak of.
  std::function<std::unique_ptr<Op>(const Attrs&)> make;
};

// A constant of this type adds its ops to AllOps() when the library is loaded. So a family is
// complete in its own folder, and no list elsewhere names it.
struct OpRegistration {
  OpRegistration(std::initializer_list<OpEntry> entries);
};

const std::vector<OpEntry>& AllOps();

// An entry that constructs `Class(attrs, extras...)`.
template <typename Class, typename... Extras>
OpEntry Entry(std::string name, std::string function, Extras... extras) {
  return {name, function,
          [=](const Attrs& attrs) { return std::make_unique<Class>(attrs, extras...); }};
}

}  // namespace roi
