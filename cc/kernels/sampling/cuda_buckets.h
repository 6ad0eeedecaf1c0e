// The reads, sorted by the pixels that they weigh, so that each pixel can gather its gradient.
//
// A bucket holds the reads that have the same top left pixel, in the same head of the same image. A
// stable sort lists each bucket's reads in a fixed order. So plain float sums give the same bits on
// every run, which atomic additions would not. A pixel is a corner of four buckets.
//
// Say that a map has one row, and reads 0, 1 and 2 lie at x = 1.25, 0.5 and 1.75. Their buckets are
// 1, 0 and 1, so the order is [1, 0, 2]. Bucket 0 lists place 0 of that, and bucket 1 places 1
// and 2. Pixel 1 is the left corner of bucket 1 and the right corner of bucket 0. With upstream
// gradients g, it gets 0.75 g[0] + 0.25 g[2] + 0.5 g[1], always in that order.
#pragma once

#include "cc/kernels/sampling/cuda_reads.h"

namespace roi {

constexpr int kChunk = 32;  // Places in the order. A list of more is long, and is summed in parts.

// Places in the order.
struct alignas(8) List : Range {
  ROI_HD bool is_long() const { return size() > kChunk; }
};

// A plane is one head of one image, and a cell one pixel of a plane. A plane's buckets are counted
// by level, row and column, from pixel (-1, -1). Cells are counted by level, plane, row and column.
struct Buckets {
  struct Level {
    int first_cell, first_bucket;
    SmallDivisor height, width;
  };

  Reads reads;
  SmallDivisor heads;
  int64_t first_image = 0, first_row = 0;  // A huge batch is sorted a few images at a time.
  int count = 0, cells = 0;                // Of the reads and the cells of those images.
  int of_plane = 0;                        // Also the key of the reads that have no pixel.
  int bits = 0;                            // A key has the plane above so many bits of the bucket.
  Level levels[kMaxLevels];

  void* shares;       // Of each read.
  unsigned* keys[2];  // Sorted in the first. The sort needs both.
  int* order[2];      // The reads' numbers, likewise.
  List* lists;        // Of each bucket.
  char* sort_scratch = nullptr;
  size_t sort_bytes = 0;

  // Takes the scratch for up to so many images and rows.
  Buckets(const PointArgs& args, int64_t images, int64_t rows, Context& context);
  // Sorts the reads from `first_image` and `first_row` on.
  void Sort(const PointArgs& args, int images, int rows, Context& context);

  __device__ __forceinline__ int BucketOf(int level, int y, int x) const {
    return levels[level].first_bucket + (y + 1) * (levels[level].width.value() + 1) + x + 1;
  }
  __device__ __forceinline__ bool HasList(unsigned key) const { return key != unsigned(of_plane); }
  __device__ __forceinline__ List& ListOf(unsigned key) const {
    return lists[(key >> bits) * of_plane + (key & ((1u << bits) - 1))];
  }
};

}  // namespace roi
