// max_unpool and its gradient on the CPU.
#include <algorithm>

#include "cc/kernels/common/cpu/parallel.h"
#include "cc/kernels/common/cpu/vector.h"
#include "cc/kernels/max_pool/unpool.h"

namespace roi {
namespace {

// Some channels of one image. Values meet only within a channel, so slabs are independent.
struct Slab {
  const int32_t* mask;
  int64_t first_value, first_cell;
  int64_t channels, stride, value_count, cell_count;

  template <typename Bits>
  void Scatter(const Bits* values, Bits* map) const {
    values += first_value;
    map += first_cell;
    if (channels == stride) std::fill_n(map, cell_count * stride, 0);
    for (int64_t at = 0; at < value_count * stride; at += stride) {
      for (int64_t c = 0; c < channels; ++c) {
        if (mask[at + c] >= 0) map[mask[at + c] * stride + c] = values[at + c];
      }
    }
  }

  // Goes backwards, so the value that stayed in a cell is the first to come to it.
  template <typename Bits>
  void Gather(const Bits* map, Bits* values) const {
    values += first_value;
    map += first_cell;
    std::vector<uint8_t> taken(cell_count * channels);
    for (int64_t at = (value_count - 1) * stride; at >= 0; at -= stride) {
      for (int64_t c = 0; c < channels; ++c) {
        const int64_t cell = mask[at + c];
        const bool stayed = cell >= 0 && !std::exchange(taken[cell * channels + c], 1);
        values[at + c] = stayed ? map[cell * stride + c] : 0;
      }
    }
  }
};

// Images are cut into slabs only if there are too few to go round, and never within a cache line.
int64_t SlabWidth(const UnpoolArgs& args, const Context& context) {
  const int64_t line = 64 / SizeOf(args.type);
  return CeilDiv(CeilDiv(args.channels, CeilDiv(context.threads, args.images)), line) * line;
}

template <typename Body>
void ForEachSlab(const UnpoolArgs& args, Context& context, Body body) {
  const int64_t width = SlabWidth(args, context), slabs = CeilDiv(args.channels, width);
  const double cost = 4.0 * (args.value_count + args.cell_count) * args.channels / slabs;
  ParallelFor(context, args.images * slabs, cost, [&](int64_t begin, int64_t end) {
    for (int64_t slab = begin; slab < end; ++slab) {
      const int64_t image = slab / slabs, channel = slab % slabs * width;
      const int64_t value = image * args.value_count * args.channels + channel;
      const int64_t cell = image * args.cell_count * args.channels + channel;
      body(Slab{args.mask + value, value, cell, Min(width, args.channels - channel), args.channels,
                args.value_count, args.cell_count});
    }
  });
}

}  // namespace

void MaxUnpool(ThisIsa, const UnpoolArgs& args, Context& context) {
  WithBits(args.type, [&](auto bits) {
    using Bits = decltype(bits);
    Bits* map = static_cast<Bits*>(args.result);
    if (SlabWidth(args, context) < args.channels) {  // A whole image clears itself.
      ParallelFor(context, args.images * args.cell_count * args.channels, 1,
                  [&](int64_t begin, int64_t end) { std::fill(map + begin, map + end, 0); });
    }
    ForEachSlab(args, context,
                [&](const Slab slab) { slab.Scatter(static_cast<const Bits*>(args.source), map); });
  });
}

void MaxUnpoolGradient(ThisIsa, const UnpoolArgs& args, Context& context) {
  WithBits(args.type, [&](auto bits) {
    using Bits = decltype(bits);
    ForEachSlab(args, context, [&](const Slab slab) {
      slab.Gather(static_cast<const Bits*>(args.source), static_cast<Bits*>(args.result));
    });
  });
}

}  // namespace roi
