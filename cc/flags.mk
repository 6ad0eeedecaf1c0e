# The compilers' flags. They are plain assignments, as `make gpu-check` also reads them without make.

COMMON := -std=c++17 -I. -DNDEBUG
# A fused multiply-add rounds differently, which would move bin edges from one device to the next.
# g++ 12 may take its own zero-based address for a null pointer, and drop the call that holds it.
HOST := $(COMMON) -fPIC -ffp-contract=off -fno-math-errno -fno-delete-null-pointer-checks \
        -fvisibility=hidden -Wall -Wno-psabi
# Subnormal numbers are flushed, as on TensorFlow's CPU threads. CUB's dependent launches can race.
# -O sets only the host's level, and the host does no more than launch.
CUDA := $(COMMON) -O1 --fmad=false --ftz=true --extended-lambda --expt-relaxed-constexpr \
        -DCCCL_DISABLE_PDL -Wno-deprecated-gpu-targets -Xcompiler=-fPIC,-fvisibility=hidden

# For code outside the hot loops. Its checks of indices still need vectors.
LIGHTLY := -O2 -fvect-cost-model=dynamic

BASELINE := -DROI_VECTOR_BYTES=16
AVX2 := -DROI_VECTOR_BYTES=32 -mavx2 -mfma -mf16c
# g++ 12 takes the undefined lanes in its own AVX-512 header for a mistake. A pragma would be lost in
# the precompiled header.
AVX512 := -DROI_VECTOR_BYTES=64 -mavx2 -mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl \
          -Wno-uninitialized -Wno-maybe-uninitialized
