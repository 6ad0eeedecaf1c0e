// Chooses the instruction set that the CPU kernels run with.
#include "cc/kernels/common/backend.h"

#include <cstdlib>

#include "cc/kernels/common/attrs.h"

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

template <typename Backend>
bool IsLinked() {
  void (*const marker)(Backend) = MarkLinked;
  return marker;
}

Isa WidestLinked(Isa limit) {
  if (limit >= Isa::kAvx512 && IsLinked<Avx512>()) return Isa::kAvx512;
  return limit >= Isa::kAvx2 && IsLinked<Avx2>() ? Isa::kAvx2 : Isa::kBaseline;
}

}  // namespace

Isa UsableIsa() {
  constexpr char kVariable[] = "TF_ROI_OPS_MAX_ISA";
  const char* cap = std::getenv(kVariable);
  if (!cap || !*cap) return BestIsa();
  Attrs setting;
  setting.Set(kVariable, cap);
  return Min(BestIsa(),
             Isa(setting.Choice(kVariable, {std::begin(kIsaNames), std::end(kIsaNames)})));
}

Isa ActiveIsa() {
  static const Isa isa = WidestLinked(UsableIsa());
  return isa;
}

void FailWithoutCuda() {
  Fail(Fault::kDevice, "this build has no CUDA kernels. Reinstall with TF_ROI_OPS_CUDA=1.");
}

const char* NameOf(Isa isa) { return kIsaNames[static_cast<int>(isa)]; }

}  // namespace roi
