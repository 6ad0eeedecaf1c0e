// Parses attributes, and words the errors for bad ones.
#include "cc/kernels/common/attrs.h"

#include <algorithm>
#include <charconv>

#include "cc/kernels/common/error.h"

namespace roi {
namespace {

// The numbers of a list, or none if any is malformed or out of range.
template <typename Number>
std::vector<Number> Parse(const std::string& text, Number least, Number most) {
  std::vector<Number> numbers;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();;) {
    Number number;
    const auto [next, error] = std::from_chars(at, end, number);
    if (error != std::errc() || !(least <= number && number <= most)) return {};
    numbers.push_back(number);
    if (next == end) return numbers;
    if (*next != ',') return {};
    at = next + 1;
  }
}

}  // namespace

Attrs::Attrs(const std::string& words) {
  std::istringstream stream(words);
  for (std::string word; stream >> word;) {
    const size_t equals = word.find('=');
    Set(word.substr(0, equals), word.substr(equals + 1));
  }
}

std::string Attrs::ToString() const {
  std::string words;
  for (const auto& [name, value] : values_) words += name + "=" + value + " ";
  return words;
}

const std::string& Attrs::Raw(const std::string& name) const {
  const auto found = values_.find(name);
  Require(found != values_.end(), "the attribute ", name, " is missing.");
  return found->second;
}

int Attrs::Int(const std::string& name, int least, int most) const {
  const auto numbers = Parse(Raw(name), least, most);
  Require(numbers.size() == 1, name, " must be a whole number from ", least, " to ", most, ", got ",
          Raw(name), ".");
  return numbers[0];
}

Size Attrs::Pair(const std::string& name, int least, int most) const {
  const auto numbers = Parse(Raw(name), least, most);
  Require(numbers.size() == 2, name, " must be a height and a width from ", least, " to ", most,
          ", got [", Raw(name), "].");
  return {numbers[0], numbers[1]};
}

double Attrs::Real(const std::string& name, double least, double most) const {
  const auto numbers = Parse(Raw(name), least, most);
  Require(numbers.size() == 1, name, " must be a number from ", least, " to ", most, ", got ",
          Raw(name), ".");
  return numbers[0];
}

std::vector<double> Attrs::Reals(const std::string& name, double least, double most) const {
  const auto numbers = Parse(Raw(name), least, most);
  Require(!numbers.empty(), name, " must be numbers from ", least, " to ", most, ", got [",
          Raw(name), "].");
  return numbers;
}

int Attrs::Choice(const std::string& name, const std::vector<const char*>& choices) const {
  const auto found = std::find(choices.begin(), choices.end(), Raw(name));
  if (found != choices.end()) return found - choices.begin();
  std::string listed;
  for (const char* choice : choices) listed += Text(listed.empty() ? "'" : ", '", choice, "'");
  Fail(Fault::kBadCall, name, " must be one of ", listed, ", got '", Raw(name), "'.");
}

}  // namespace roi
