// A kernel is one function with an overload for each back end. A file named cpu*.cc is compiled
// once for each instruction set, and defines the overload for the one it is compiled for.
#pragma once

#include "cc/kernels/core/context.h"

namespace roi {

struct Baseline {};
struct Avx2 {};
struct Avx512 {};
struct Cuda {};

enum class Isa { kBaseline, kAvx2, kAvx512 };

// The best that the CPU has and TF_ROI_OPS_MAX_ISA allows.
Isa ActiveIsa();
const char* NameOf(Isa isa);

template <typename Body>
void OnCuda(Body body) {
#ifdef ROI_WITH_CUDA
  body(Cuda{});
#else
  Fail(Fault::kDevice, "this build has no CUDA kernels. Reinstall with TF_ROI_OPS_CUDA=1.");
#endif
}

template <typename Body>
void OnBackend(const Context& context, Body body) {
  if (context.device == Device::kCuda) return OnCuda(body);
#ifdef __x86_64__
  if (ActiveIsa() == Isa::kAvx512) return body(Avx512{});
  if (ActiveIsa() == Isa::kAvx2) return body(Avx2{});
#endif
  body(Baseline{});
}

}  // namespace roi

// Declares a kernel's overloads, and `Name(args, context)`, which picks one.
#define ROI_KERNEL(Name, Args)                                               \
  void Name(Baseline, const Args&, Context&);                                \
  void Name(Avx2, const Args&, Context&);                                    \
  void Name(Avx512, const Args&, Context&);                                  \
  void Name(Cuda, const Args&, Context&);                                    \
  template <typename = void>                                                 \
  void Name(const Args& args, Context& context) {                            \
    OnBackend(context, [&](auto backend) { Name(backend, args, context); }); \
  }                                                                          \
  static_assert(true)
