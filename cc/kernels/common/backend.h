// Dispatch from a kernel's name to its code for one instruction set, or for CUDA.
//
// A kernel is one function with an overload for each back end. A file named cpu*.cc is compiled
// once for each instruction set, and defines the overload for the one it is compiled for.
//
// Every build has the baseline. The other overloads are weak symbols, which are null unless their
// objects are linked. So the choice of back ends is the linker's, and all builds share all objects.
#pragma once

#include "cc/kernels/common/context.h"

// Do not add hidden visibility: gold then gives a missing symbol an address that is not null.
#define ROI_IF_LINKED __attribute__((weak))

namespace roi {

struct Baseline {};
struct Avx2 {};
struct Avx512 {};
struct Cuda {};

enum class Isa { kBaseline, kAvx2, kAvx512 };

// The widest that the CPU has and TF_ROI_OPS_MAX_ISA allows.
Isa UsableIsa();
// The widest of the usable ones that this build has.
Isa ActiveIsa();
const char* NameOf(Isa isa);

// These do nothing. They are there if their instruction set is.
void MarkLinked(Baseline);
ROI_IF_LINKED void MarkLinked(Avx2);
ROI_IF_LINKED void MarkLinked(Avx512);

[[noreturn]] void FailWithoutCuda();

template <typename Args>
struct Overloads {
  void (*baseline)(Baseline, const Args&, Context&);
  void (*avx2)(Avx2, const Args&, Context&);
  void (*avx512)(Avx512, const Args&, Context&);
  void (*cuda)(Cuda, const Args&, Context&);

  void Run(const Args& args, Context& context) const {
    if (context.device == Device::kCuda) return cuda ? cuda({}, args, context) : FailWithoutCuda();
    if (ActiveIsa() == Isa::kAvx512) return avx512({}, args, context);
    if (ActiveIsa() == Isa::kAvx2) return avx2({}, args, context);
    baseline({}, args, context);
  }
};

}  // namespace roi

// Declares a kernel's overloads, and `Name(args, context)`, which picks one.
#define ROI_KERNEL(Name, Args)                                  \
  void Name(Baseline, const Args&, Context&);                   \
  ROI_IF_LINKED void Name(Avx2, const Args&, Context&);         \
  ROI_IF_LINKED void Name(Avx512, const Args&, Context&);       \
  ROI_IF_LINKED void Name(Cuda, const Args&, Context&);         \
  inline void Name(const Args& args, Context& context) {        \
    Overloads<Args>{Name, Name, Name, Name}.Run(args, context); \
  }                                                             \
  static_assert(true)
