// Errors, and the helpers that word and throw them.
//
// Code inside the library throws Error. Operator catches it, so adapters only see a Status.
#pragma once

#include <sstream>
#include <string>

namespace roi {

enum class Fault {
  kNone,
  kBadCall,   // Wrong attributes, shapes or types: known without reading a tensor.
  kBadValue,  // Wrong contents of a tensor.
  kOutOfMemory,
  kDevice,
};

struct Error {
  Fault fault;
  std::string message;
};

struct [[nodiscard]] Status {
  Fault fault = Fault::kNone;
  std::string message;

  bool ok() const { return fault == Fault::kNone; }
};

template <typename... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream text;
  text.precision(10);
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] __attribute__((cold, noinline)) void Fail(Fault fault, const Parts&... parts) {
  throw Error{fault, Text(parts...)};
}

template <typename... Parts>
void Require(bool condition, const Parts&... parts) {
  if (!condition) Fail(Fault::kBadCall, parts...);
}

}  // namespace roi
