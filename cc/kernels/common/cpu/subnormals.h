// Flushes subnormal numbers to zero, as TensorFlow's CPU threads do. Results depend on it.
#pragma once

#include <cfenv>

namespace roi {

// While it lives, this thread flushes subnormal operands and results, or keeps them.
class FlushSubnormals {
 public:
  explicit FlushSubnormals(bool flushes = true) {
    fegetenv(&before_);
    fesetenv(FE_DFL_ENV);
    if (!flushes) return;
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
  }
  ~FlushSubnormals() { fesetenv(&before_); }

 private:
  fenv_t before_;
};

}  // namespace roi
