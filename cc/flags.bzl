# The compilers' flags, for every way of building. Make includes this file, Bazel loads it, and the
# GPU check runs it as Python, so it holds only assignments of one string.

COMMON = "-std=c++17 -I. -DNDEBUG"
# A fused multiply-add rounds differently, which would move bin edges from one device to the next.
# g++ 12 may take its own zero-based address for a null pointer, and drop the call that holds it.
HOST = "-fPIC -ffp-contract=off -fno-math-errno -fno-delete-null-pointer-checks \
        -fvisibility=hidden -Wall -Wno-psabi"
# Subnormal numbers are flushed, as on TensorFlow's CPU threads. CUB's dependent launches can race.
# -O sets only the host's level, and the host does no more than launch.
CUDA = "-O1 --fmad=false --ftz=true --extended-lambda --expt-relaxed-constexpr -DCCCL_DISABLE_PDL \
        -Wno-deprecated-gpu-targets -Xcompiler=-fPIC,-fvisibility=hidden"

# For code outside the hot loops. Its checks of indices still need vectors.
LIGHTLY = "-O2 -fvect-cost-model=dynamic"

BASELINE = "-DROI_VECTOR_BYTES=16"
AVX2 = "-DROI_VECTOR_BYTES=32 -mavx2 -mfma -mf16c"
# g++ 12 takes the undefined lanes in its own AVX-512 header for a mistake. A pragma would be lost in
# the precompiled header.
AVX512 = "-DROI_VECTOR_BYTES=64 -mavx2 -mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl \
          -Wno-uninitialized -Wno-maybe-uninitialized"

# With these, g++ compiles the CUDA kernels for the tests' emulation.
EMULATED = "-fno-strict-aliasing"
EMULATED_SOURCE = "-include tests/harness/cuda_emulation.h -x c++"
# The emulation counts basic blocks as steps. The level is fixed so that counts can be compared.
COUNT_STEPS = "-O2 -fsanitize-coverage=trace-pc"
