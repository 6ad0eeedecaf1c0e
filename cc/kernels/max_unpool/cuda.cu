// Values claim their cells with an integer maximum, so the last one wins in any order of threads.
#include "cc/kernels/cuda/launch.h"
#include "cc/kernels/max_unpool/op.h"

namespace roi {
namespace {

// Some planes, each one channel of one image, and for each of their cells the value that stays.
struct Planes {
  UnpoolArgs args;
  int64_t first, count;
  int32_t* owners;  // [cell_count, count]

  // Where `position` of a plane is in a tensor that has `positions` in each.
  __device__ int64_t Offset(int64_t plane, int64_t position, int64_t positions) const {
    const int64_t image = (first + plane) / args.channels,
                  channel = (first + plane) % args.channels;
    return (image * positions + position) * args.channels + channel;
  }
  __device__ int64_t ValueAt(int64_t plane, int value) const {
    return Offset(plane, value, args.value_count);
  }
  __device__ int64_t CellAt(int64_t plane, int cell) const {
    return Offset(plane, cell, args.cell_count);
  }

  // Null if the value's mask is not on the map.
  __device__ int32_t* OwnerFor(int64_t plane, int value) const {
    const int cell = args.mask[ValueAt(plane, value)];
    return 0 <= cell && cell < args.cell_count ? owners + cell * count + plane : nullptr;
  }
};

template <typename Bits>
void Move(const Planes& planes, bool gradient, Context& context) {
  const int64_t cells = planes.args.cell_count * planes.count;
  const int64_t values = planes.args.value_count * planes.count;
  Bits* value_bits = static_cast<Bits*>(planes.args.values);
  Bits* map_bits = static_cast<Bits*>(planes.args.map);
  ForEachItem(context, cells, [=] __device__(int64_t item) { planes.owners[item] = -1; });
  ForEachItem(context, values, [=] __device__(int64_t item) {
    const int64_t plane = TakeDigit(item, planes.count);
    if (int32_t* owner = planes.OwnerFor(plane, item)) atomicMax(owner, int32_t(item));
  });
  if (gradient) {
    ForEachItem(context, values, [=] __device__(int64_t item) {
      const int64_t plane = TakeDigit(item, planes.count), at = planes.ValueAt(plane, item);
      const int32_t* owner = planes.OwnerFor(plane, item);
      value_bits[at] =
          owner && *owner == item ? map_bits[planes.CellAt(plane, planes.args.mask[at])] : 0;
    });
  } else {
    ForEachItem(context, cells, [=] __device__(int64_t item) {
      const int32_t owner = planes.owners[item];
      const int64_t plane = TakeDigit(item, planes.count);
      map_bits[planes.CellAt(plane, item)] =
          owner < 0 ? 0 : value_bits[planes.ValueAt(plane, owner)];
    });
  }
}

void Dispatch(const UnpoolArgs& args, bool gradient, Context& context) {
  // Half-precision maps go in two passes, so that the owners take no more room than the map.
  const int64_t total = args.images * args.channels;
  const int64_t most = SizeOf(args.type) == 2 ? CeilDiv(total, 2) : total;
  int32_t* owners = context.Scratch<int32_t>(args.cell_count * most);
  for (int64_t first = 0; first < total; first += most) {
    const Planes planes = {args, first, Min(most, total - first), owners};
    WithBits(args.type, [&](auto bits) { Move<decltype(bits)>(planes, gradient, context); });
  }
}

}  // namespace

void MaxUnpool(Cuda, const UnpoolArgs& args, Context& context) { Dispatch(args, false, context); }

void MaxUnpoolGradient(Cuda, const UnpoolArgs& args, Context& context) {
  Dispatch(args, true, context);
}

}  // namespace roi
