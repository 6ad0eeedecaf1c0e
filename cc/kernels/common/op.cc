// The registry of ops.
#include "cc/kernels/common/op.h"

namespace roi {
namespace {

// Made on first use, as the order of static constructors is not defined.
std::vector<OpEntry>& Registry() {
  static std::vector<OpEntry> entries;
  return entries;
}

}  // namespace

OpRegistration::OpRegistration(std::initializer_list<OpEntry> entries) {
  Registry().insert(Registry().end(), entries);
}

const std::vector<OpEntry>& AllOps() { return Registry(); }

}  // namespace roi
