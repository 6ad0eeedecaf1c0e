// The gradient of box_iou in CUDA.
//
// A block has a few boxes and one chunk of their partners, which it passes through shared memory.
// A team of threads shares each box. Where there are several chunks, their sums are added in order.
#include "cc/kernels/common/cuda/block.h"
#include "cc/kernels/common/long_sum.h"
#include "cc/kernels/iou/op.h"
#include "cc/kernels/iou/rotated_gradient.h"

namespace roi {
namespace {

ROI_KERNEL_NAME(overlap_matrix_gradient);
ROI_KERNEL_NAME(add_overlap_gradients);
ROI_KERNEL_NAME(overlap_pair_gradient);

constexpr int kLeastPairsOfThread = 8;
constexpr int kMostChunks = 256;

struct Tiling {
  int boxes, members;  // Boxes of a block, threads of a team: powers of 2, kThreads in all.
  int chunks;

  explicit Tiling(const IouArgs& args) {
    const BoxLists& own = args.own();
    // Adjacent threads should read adjacent values: along the partners of a first box, and along
    // the boxes of the second list.
    const double wanted = Min(args.partners() / kLeastPairsOfThread, args.of_first ? 32.0 : 8.0);
    const int64_t list_length = CeilDiv(own.total(), own.lists);
    members = 1;
    while (2 * members <= wanted || kThreads / members >= 2 * list_length) members *= 2;
    boxes = kThreads / members;
    const double to_fill = kBlocksToFillDevice / CeilDiv(own.total(), boxes);
    chunks = Clamp<double>(Min(args.partners() / (members * kLeastPairsOfThread), to_fill), 1,
                           kMostChunks);
  }
};

template <typename B, typename Real = typename B::Real>
struct Partner {
  B box;
  const Real* upstream;  // The upstream gradient of its pair with box 0 of the list.
};

// The partners of a shared list are counted through all images.
template <typename B, typename Real = typename B::Real>
__device__ Partner<B> ReadPartner(const IouArgs& args, OverlapRule rule, int64_t list,
                                  int64_t partner) {
  int64_t image = list;
  if (args.own().shared) {
    image = partner;
    partner = DivMod(image, args.other().count);
  }
  return {ReadBox<B>(args.other().At<B>(image, partner), rule),
          args.of_first ? args.UpstreamAt<Real>(image, 0, partner)
                        : args.UpstreamAt<Real>(image, partner, 0)};
}

template <typename B, OverlapMode mode, typename Real = typename B::Real>
__device__ void SumChunk(const IouArgs& args, Tiling tiling, int64_t first_box, int chunk,
                         Real* chunk_sums) {
  __shared__ Partner<B> partners[kThreads];
  const BoxLists& own = args.own();
  const OverlapRule rule = {args.rule.format, mode, args.rule.offset};
  const int thread = threadIdx.x, stride = args.of_first ? 1 : tiling.boxes;
  const int member = thread / stride % tiling.members;
  const int64_t flat_box = first_box + (args.of_first ? thread / tiling.members : thread % stride);
  const int64_t end_box = Min(first_box + tiling.boxes, own.total());
  const B mine = ReadBox<B>(own.At<B>(0, Min(flat_box, end_box - 1)), rule);

  Real sums[B::kNumbers] = {};
  Compensated<Real> totals[B::kNumbers];  // Doubles do without, as they would run out of registers.
  own.ForEachPart(first_box, end_box, [&](int64_t list, int64_t first, int64_t count) {
    const int64_t box = flat_box - own.Start(list);
    const bool in_list = first <= box && box < first + count;
    const int64_t offset = box * (args.of_first ? args.second.count : 1);
    const int64_t all = args.images_of_a_list() * args.other().CountOf(list);
    const int64_t end = all * (chunk + 1) / tiling.chunks;
    for (int64_t begin = all * chunk / tiling.chunks; begin < end; begin += kThreads) {
      const int size = Min<int64_t>(end - begin, kThreads);
      if (thread < size) partners[thread] = ReadPartner<B>(args, rule, list, begin + thread);
      __syncthreads();
      for (int k = member; in_list && k < size; k += tiling.members) {
        AddOverlapGradient(mine, partners[k].box, args.of_first, rule, partners[k].upstream[offset],
                           sums);
      }
      ROI_UNROLL for (int k = 0; k < B::kNumbers && sizeof(Real) == 4; ++k) {
        totals[k] += sums[k];
        sums[k] = 0;
      }
      __syncthreads();
    }
  });
  ROI_UNROLL for (int k = 0; k < B::kNumbers && sizeof(Real) == 4; ++k) sums[k] = totals[k].total;
  SumOverTeams(sums, tiling.members, stride);
  if (member > 0 || flat_box >= end_box) return;
  ROI_UNROLL for (int k = 0; k < B::kNumbers; ++k) chunk_sums[flat_box * B::kNumbers + k] = sums[k];
}

template <typename B, OverlapMode mode, typename Real = typename B::Real>
void SumChunks(const IouArgs& args, Tiling tiling, Real* sums, Context& context) {
  const int64_t boxes = args.own().total();
  constexpr int kResident = sizeof(Real) == 8 ? 1 : 2;  // Doubles need more registers.
  ForEachTask<overlap_matrix_gradient, kResident>(
      context, CeilDiv(boxes, tiling.boxes) * tiling.chunks, [=] __device__(int64_t task) {
        const int chunk = DivMod(task, tiling.chunks);
        SumChunk<B, mode>(args, tiling, task * tiling.boxes, chunk,
                          sums + chunk * boxes * B::kNumbers);
      });
}

template <typename B, typename Real = typename B::Real>
void GradientOfMatrix(const IouArgs& args, Context& context) {
  const Tiling tiling(args);
  const int64_t size = args.own().total() * B::kNumbers;
  Real* gradient = static_cast<Real*>(args.gradient);
  Real* sums = tiling.chunks > 1 ? context.Scratch<Real>(tiling.chunks * size) : gradient;
  WithOverlapMode<B>(args.rule.mode, [&](auto mode) {
    SumChunks<B, decltype(mode)::value>(args, tiling, sums, context);
  });
  ForEachItem<add_overlap_gradients>(context, tiling.chunks > 1 ? size : 0,
                                     [=] __device__(int64_t item) {
                                       Real sum = 0;
                                       for (int chunk = 0; chunk < tiling.chunks; ++chunk)
                                         sum += sums[chunk * size + item];
                                       gradient[item] = sum;
                                     });
}

template <typename B, typename Real = typename B::Real>
void GradientOfPairs(const IouArgs& args, Context& context) {
  ForEachItem<overlap_pair_gradient>(context, args.first.count, [=] __device__(int64_t pair) {
    Real sums[B::kNumbers] = {};
    AddOverlapGradient(ReadBox<B>(args.own().At<B>(0, pair), args.rule),
                       ReadBox<B>(args.other().At<B>(0, pair), args.rule), args.of_first, args.rule,
                       static_cast<const Real*>(args.upstream)[pair], sums);
    ROI_UNROLL for (int k = 0; k < B::kNumbers;
                    ++k) static_cast<Real*>(args.gradient)[pair * B::kNumbers + k] = sums[k];
  });
}

}  // namespace

void BoxIouGradient(Cuda, const IouArgs& args, Context& context) {
  WithBoxOf(args.type, args.rule.format, [&](auto box) {
    using B = decltype(box);
    args.paired ? GradientOfPairs<B>(args, context) : GradientOfMatrix<B>(args, context);
  });
}

}  // namespace roi
