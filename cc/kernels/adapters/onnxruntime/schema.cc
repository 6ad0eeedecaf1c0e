// Parses the registrations of cc/ops/, and checks a node against its own.
#include "cc/kernels/adapters/onnxruntime/schema.h"

#include <algorithm>

#include "cc/kernels/common/limits.h"

namespace roi {
namespace {

// "pad: list(int) = [0, 0]" has the words pad, list(int), 0 and 0.
std::vector<std::string> WordsOf(std::string text) {
  const std::string separators = ":=,*'[]{}";
  for (char& c : text) c = separators.find(c) == std::string::npos ? c : ' ';
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

DType TypeNamed(const std::string& name) {
  const std::vector<std::string> names = {"half",  "bfloat16", "float", "double",
                                          "int32", "int64",    "uint8", "bool"};  // As in DType.
  return DType(std::find(names.begin(), names.end(), name) - names.begin());
}

}  // namespace

Schema& Schema::Of(const std::string& op) {
  static std::map<std::string, Schema> schemas;
  return schemas[op];
}

Schema::Argument::Argument(const std::string& text) {
  const std::vector<std::string> words = WordsOf(text);
  name = words.front(), type = words.back();
  if (words.size() == 3) count = words[1];
}

int Schema::Argument::Count(const Attrs& attrs) const {
  return count.empty() ? 1 : attrs.Int(count, 1, kMaxLevels);
}

Schema& Schema::Input(const std::string& text) {
  inputs_.emplace_back(text);
  return *this;
}

Schema& Schema::Output(const std::string& text) {
  outputs_.emplace_back(text);
  return *this;
}

Schema& Schema::Attr(const std::string& text) {
  const std::vector<std::string> words = WordsOf(text);
  if (text.find('{') != std::string::npos) {
    std::transform(words.begin() + 1, words.end(), back_inserter(choices_[words[0]]), TypeNamed);
    return *this;
  }
  attr_names_.push_back(words[0]);
  if (text.find(" = ") != std::string::npos) {
    std::string value;
    for (size_t k = 2; k < words.size(); ++k) value += (k > 2 ? "," : "") + words[k];
    defaults_.Set(words[0], value == "true" ? "1" : value == "false" ? "0" : value);
  }
  return *this;
}

Attrs Schema::Complete(const std::string& words) const {
  std::istringstream stream(words);
  for (std::string word; stream >> word;) {
    const std::string name = word.substr(0, word.find('='));
    Require(std::count(attr_names_.begin(), attr_names_.end(), name), "there is no attribute ",
            name, ". The file may be from a later release than this library.");
  }
  return Attrs(defaults_.ToString() + words);
}

std::vector<DType> Schema::OutputTypes(const Attrs& attrs,
                                       const std::vector<Tensor>& inputs) const {
  // The first input of a type attribute narrows its choices to one.
  std::map<std::string, std::vector<DType>> allowed = choices_;
  const auto choices_of = [&](const Argument& argument) -> std::vector<DType>& {
    return allowed.try_emplace(argument.type, 1, TypeNamed(argument.type)).first->second;
  };
  size_t next = 0;
  for (const Argument& input : inputs_) {
    for (int k = input.Count(attrs); k > 0; --k) {
      const DType type = inputs.at(next++).type;
      std::vector<DType>& choices = choices_of(input);
      if (!std::count(choices.begin(), choices.end(), type)) {
        std::string names;
        for (DType choice : choices) names += Text(names.empty() ? "" : " or ", NameOf(choice));
        Fail(Fault::kBadCall, input.name, " must be ", names, ", got ", NameOf(type), ".");
      }
      choices = {type};
    }
  }
  std::vector<DType> types;
  for (const Argument& output : outputs_) {
    types.insert(types.end(), output.Count(attrs), choices_of(output).front());
  }
  return types;
}

}  // namespace roi
