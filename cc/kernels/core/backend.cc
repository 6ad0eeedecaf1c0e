#include "cc/kernels/core/backend.h"

#include <cstdlib>

#include "cc/kernels/core/attrs.h"

namespace roi {
namespace {

constexpr const char* kIsaNames[] = {"baseline", "avx2", "avx512"};

Isa BestIsa() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("f16c")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return wide ? Isa::kAvx512 : Isa::kAvx2;
  }
#endif
  return Isa::kBaseline;
}

Isa ChooseIsa() {
  constexpr char kVariable[] = "TF_ROI_OPS_MAX_ISA";
  const char* cap = std::getenv(kVariable);
  if (!cap || !*cap) return BestIsa();
  Attrs setting;
  setting.Set(kVariable, cap);
  return Min(BestIsa(),
             Isa(setting.Choice(kVariable, {std::begin(kIsaNames), std::end(kIsaNames)})));
}

}  // namespace

Isa ActiveIsa() {
  static const Isa isa = ChooseIsa();
  return isa;
}

const char* NameOf(Isa isa) { return kIsaNames[static_cast<int>(isa)]; }

}  // namespace roi
