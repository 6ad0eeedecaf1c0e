// The registrations of cc/ops/, read without TensorFlow.
//
// The kernels rely on their caller for the types of tensors and the defaults of attributes.
// TensorFlow takes both from REGISTER_OP. This takes them from the same lines.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cc/kernels/common/attrs.h"
#include "cc/kernels/common/tensor.h"

namespace roi {

class Schema {
 public:
  // The schema of an op. The first call for a name makes an empty one.
  static Schema& Of(const std::string& op);

  // These take TensorFlow's syntax, such as "features: levels * T" or "mode: string = 'avg'".
  Schema& Input(const std::string& text);
  Schema& Output(const std::string& text);
  Schema& Attr(const std::string& text);

  // The defaults, overridden by "name=value" words. Refuses a name that the op does not have.
  Attrs Complete(const std::string& words) const;
  // Checks the inputs' types, and returns those that the outputs must have.
  std::vector<DType> OutputTypes(const Attrs& attrs, const std::vector<Tensor>& inputs) const;

 private:
  struct Argument {
    explicit Argument(const std::string& text);
    int Count(const Attrs& attrs) const;

    std::string name;
    std::string type;   // A type such as "int64", or a type attribute such as "T".
    std::string count;  // For a list, the attribute that has its length.
  };

  std::vector<Argument> inputs_, outputs_;
  std::map<std::string, std::vector<DType>> choices_;  // Of each type attribute.
  std::vector<std::string> attr_names_;
  Attrs defaults_;
};

}  // namespace roi

#define ROI_JOIN_(first, second) first##second
#define ROI_JOIN(first, second) ROI_JOIN_(first, second)
#define REGISTER_ROI_OP(name) \
  [[maybe_unused]] static const roi::Schema& ROI_JOIN(kSchema, __COUNTER__) = roi::Schema::Of(name)
