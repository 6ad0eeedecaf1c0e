// The least value among the threads of a block, with one barrier. All of them must make the call.
#pragma once

#include "cc/kernels/common/cuda/warp_reduce.h"

namespace roi {

template <typename Real>
struct RankedValue {
  Real value;     // Not NaN.
  unsigned rank;  // Orders equal values.
};

// A warp has a quick minimum only for 32-bit integers. So a value becomes a key of such words, and
// the least key is found word by word, among the threads that have tied so far.
template <typename Real>
class BlockMinimum {
 public:
  __device__ __forceinline__ RankedValue<Real> operator()(RankedValue<Real> own) {
    // Calls take turns with two buffers, as a quick thread may be one call ahead of the others.
    __shared__ Key of_warps[2][kThreads / kWarp];
    Key* const buffer = of_warps[turn_ ^= 1];
    // Flipping the sign, and the rest if it was set, orders floats as integers. -0 becomes 0.
    const Bits bits = BitCast<Bits>(own.value + 0), ordered = bits & kSign ? ~bits : bits | kSign;
    Key key = Least({unsigned(uint64_t{ordered} >> 32), unsigned(ordered), own.rank});
    if (threadIdx.x % kWarp == 0) buffer[threadIdx.x / kWarp] = key;
    __syncthreads();
    key = Least(buffer[threadIdx.x % (kThreads / kWarp)]);
    const Bits least = uint64_t{key.words[0]} << 32 | key.words[1];
    return {BitCast<Real>(least & kSign ? least ^ kSign : ~least), key.words[2]};
  }

 private:
  using Bits = BitsOf<Real>;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Real) - 1);

  struct alignas(16) Key {
    unsigned words[3];  // A float leaves the first one 0.
  };

  static __device__ __forceinline__ Key Least(Key own) {
    Key least{};
    bool is_tied = true;
    ROI_UNROLL for (int k = sizeof(Real) == 4; k < 3; ++k) {
      least.words[k] = LeastOfWarp(is_tied ? own.words[k] : ~0u);
      is_tied &= own.words[k] == least.words[k];
    }
    return least;
  }

  int turn_ = 0;
};

}  // namespace roi
