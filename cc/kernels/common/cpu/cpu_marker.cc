// Tells common/backend.cc that the build has the instruction set that this file is compiled for.
#include "cc/kernels/common/cpu/isa.h"

namespace roi {

void MarkLinked(ThisIsa) {}

}  // namespace roi
