#pragma once

#include <utility>

#include "cc/kernels/nms/cuda.h"

namespace roi {

// Sorts each image's candidates by score, into scratch. One that does not pass gets -inf, which no
// passing one has. The order is total, so each thread can work out its box's place on its own:
// by counting within a short run, and then by a search in the run that it merges with.
template <typename Score>
const Candidate<Score>* Rank(const NmsArgs& args, Context& context) {
  constexpr int64_t kFirstRun = 128;
  const int64_t count = args.candidates, total = args.images * count;
  Candidate<Score>* from = context.Scratch<Candidate<Score>>(total);
  Candidate<Score>* to = context.Scratch<Candidate<Score>>(total);
  ForEachItem(context, total, [=] __device__(int64_t item) {
    const int box = item % count;
    const auto candidate = [&](int index) {
      const Candidate<Score> given{
          Flushed(static_cast<const Score*>(args.scores)[item - box + index]), index};
      return given.score > args.LeastScore<Score>() ? given : Candidate<Score>{-INFINITY, index};
    };
    const Candidate<Score> mine = candidate(box);
    const int begin = box - box % kFirstRun, end = Min(begin + kFirstRun, count);
    int place = begin;
    for (int other = begin; other < end; ++other) place += candidate(other).GoesBefore(mine);
    from[item - box + place] = mine;
  });
  for (int64_t run = kFirstRun; run < count; run *= 2, std::swap(from, to)) {
    ForEachItem(context, total, [=] __device__(int64_t item) {
      const int64_t at = item % count, begin = at - at % run, other = begin ^ run;
      const Candidate<Score> mine = from[item];
      const int64_t before = FirstWhere(Clamp<int64_t>(count - other, 0, run), [&](int64_t i) {
        return mine.GoesBefore(from[item - at + other + i]);
      });
      to[item - at + Min(begin, other) + (at - begin) + before] = mine;
    });
  }
  return from;
}

}  // namespace roi
