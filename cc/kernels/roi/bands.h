// Cuts the gradient of the maps into bands of rows. A band has one owner, which visits the boxes
// in one fixed order, so it needs no atomics and its bits do not depend on the cuts.
#pragma once

#include "cc/kernels/roi/op.h"

namespace roi {

// The rows that a box adds to, and what that costs in pixels.
struct BoxRows {
  int64_t map;  // level * images + image
  int64_t box;
  Range rows;
  float cost;
};

struct Band {
  int level;
  int64_t image;
  Range rows;
  const BoxRows *first_box, *last_box;  // All boxes on the band's map.
};

// Sorts `boxes` by map and returns bands that cover every map, each with a like share of the work.
std::vector<Band> CutBands(const RoiArgs& args, const Context& context,
                           std::vector<BoxRows>& boxes);

}  // namespace roi
