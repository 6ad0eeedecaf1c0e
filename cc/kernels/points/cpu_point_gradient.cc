// The gradients of a point's position and weight follow from four dot products.
#include "cc/kernels/cpu/pack.h"
#include "cc/kernels/cpu/parallel.h"
#include "cc/kernels/points/op.h"

namespace roi {
namespace {

// Adds up the lanes of four vectors at once. Each step halves the vectors or their lanes.
template <typename Real>
ROI_HD void SumsOfLanes(const Vector<Real> (&vectors)[4], Real (&sums)[4]) {
  using V = Vector<Real>;
  constexpr int kCount = kLanes<Real>;
  const auto lanes = LaneNumbers<IndexVector<Real>>();
  const auto join = [&](V a, V b, int distance) {
    const auto own = (lanes & distance) == 0 ? lanes : lanes + kCount;
    return __builtin_shuffle(a, b, own) + __builtin_shuffle(a, b, own ^ distance);
  };
  const V top = join(vectors[0], vectors[1], 1), bottom = join(vectors[2], vectors[3], 1);
  if constexpr (kCount == 2) {
    ROI_UNROLL for (int k = 0; k < 4; ++k) sums[k] = (k < 2 ? top : bottom)[k % 2];
  } else {
    V all = join(top, bottom, 2);
    ROI_UNROLL for (int distance = 4; distance < kCount; distance *= 2) {
      all += __builtin_shuffle(all, lanes ^ distance);
    }
    ROI_UNROLL for (int k = 0; k < 4; ++k) sums[k] = all[k];
  }
}

template <typename T, typename Real = RealOf<T>>
void GradientsOfSum(const PointArgs& args, int64_t row, int64_t head) {
  const int64_t depth = args.depth, pixel = args.channels();
  const T* const upstream = static_cast<const T*>(args.upstream) + row * pixel + head * depth;
  const auto sum = args.given.Of<Real>(row, head, args.heads.value());
  for (int level = 0, k = 0; level < args.level_count; ++level) {
    const Size size = args.sizes[level];
    const T* const map =
        static_cast<const T*>(args.maps[level]) + args.CellOf(level, sum.image, 0, 0, head) * depth;
    for (; k < args.given.levels[level].end; ++k) {
      const auto point = args.given.At(sum, k, level, size);
      const Corners<Real> corners = args.CornersOf(point);
      const T* from[4];
      ROI_UNROLL for (int corner = 0; corner < 4; ++corner) {  // A missing one reads any memory.
        const int64_t cell = int64_t{corners.Y(corner)} * size.width + corners.X(corner);
        from[corner] = corners.Has(corner) ? map + cell * pixel : upstream;
      }
      Vector<Real> products[4] = {};
      ForEachPack<Real, 1>({depth}, [&](auto pack, int64_t c) {
        using Pack = decltype(pack);
        const auto given = Pack::Load(upstream + c).unit[0];
        ROI_UNROLL for (int corner = 0; corner < 4; ++corner) {
          const auto values = Pack::Load(from[corner] + c).unit[0];
          products[corner] = MultiplyAdd(values, given, products[corner]);
        }
      });
      Real dots[4];
      SumsOfLanes<Real>(products, dots);
      ROI_UNROLL for (int corner = 0; corner < 4; ++corner) {
        dots[corner] = corners.Has(corner) ? dots[corner] : 0;
      }
      args.WriteGradientOf(sum.first_point + k, point, corners, dots);
    }
  }
}

}  // namespace

void PointGradient(ThisIsa, const PointArgs& args, Context& context) {
  WithFeatureType(args.type, [&](auto element) {
    ParallelFor(context, args.rows, args.RowCost(), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t head = 0; head < args.heads.value(); ++head) {
          GradientsOfSum<decltype(element)>(args, row, head);
        }
      }
    });
  });
}

}  // namespace roi
