// Reads the 2 x 2 blocks of a vector of points, from a map of few channels.
//
// A vector of so few channels would be mostly empty, so here each lane has a point. The two pixels
// in a row of its 2 x 2 block are neighbours in memory, and are loaded as one pair. With 2
// channels:
//
//   memory   ... a0 a1 b0 b1 ...     one load for each lane gives four words,
//   vectors  a0.. a1.. b0.. b1..     and a transposition gives a vector for each word.
//
// At the side of a map, a pair takes in a pixel of another row, which is then masked out.
#pragma once

#include "cc/kernels/common/cpu/gather.h"
#include "cc/kernels/sampling/corners.h"

namespace roi {
inline namespace ROI_ISA {

constexpr int kPoints = kLanes<float>;

// Where one block of pixels lies for each point of a vector.
struct Block {
  Words offsets[4];  // In bytes. For pairs, only those of the left corners are set.
  Words has;         // A bit for each corner.
  bool has_pairs;    // Not where one would leave the map's memory, or padding has parted it.

  template <bool is_bicubic>
  ROI_HD void Locate(const Corners<Floats>& corners, Size size, uint32_t pixel_bytes) {
    const auto cell = [&](int k) { return Words(corners.Y(k)) * size.width + Words(corners.X(k)); };
    has = Words{};
    ROI_UNROLL for (int k = 0; k < 4; ++k) has |= Words(corners.Has(k)) & 1u << k;
    const Words first = cell(0);
    const Words top = (has & 3) != 0 ? first : Words{};
    const Words bottom = (has & 12) != 0 ? (is_bicubic ? cell(2) : first + size.width) : Words{};
    offsets[0] = top * pixel_bytes, offsets[2] = bottom * pixel_bytes;
    auto is_apart = Max(top, bottom) > uint32_t(size.area() - 2);
    if (is_bicubic) is_apart |= (has != 0) & (corners.X(1) - corners.X(0) != 1);
    has_pairs = !Any(is_apart);
    if (has_pairs) return;
    ROI_UNROLL for (int k = 0; k < 4; ++k) {
      offsets[k] = (corners.Has(k) ? cell(k) : Words{}) * pixel_bytes;
    }
  }

  // Calls `use(k, values)` with a vector for each channel of corner k, or zeros if it is missing.
  template <typename T, int channels, typename Use>
  ROI_HD void ForEachCorner(const T* map, Use use) const {
    const char* base = reinterpret_cast<const char*>(map);
    const Words* at = offsets;
    struct {
      T pixels[2][kPoints][2][channels];
      Words offsets[3];
    } copy;
    if (__builtin_expect(!has_pairs, 0)) {
      MakePairs(base, sizeof(T) * channels, reinterpret_cast<char*>(copy.pixels), copy.offsets);
      base = reinterpret_cast<const char*>(copy.pixels), at = copy.offsets;
    }
    ROI_UNROLL for (int row = 0; row < 2; ++row) {
      Floats pair[2 * channels];
      GatherFloats<T, 2 * channels>(base, reinterpret_cast<const uint32_t*>(at + 2 * row), pair);
      ROI_UNROLL for (int k = 2 * row; k < 2 * row + 2; ++k) {
        Floats* const values = pair + k % 2 * channels;
        ROI_UNROLL for (int c = 0; c < channels; ++c) {
          values[c] = (has & 1u << k) != 0 ? values[c] : Floats{};
        }
        use(k, values);
      }
    }
  }

  // Copies the corners into pairs, and gives the offsets of those.
  ROI_OUT_OF_LINE void MakePairs(const char* map, uint32_t bytes, char* pairs, Words* at) const {
    for (int k = 0; k < 4; ++k) {
      at[k & 2] = (LaneNumbers<Words>() + k / 2 * kPoints) * 2 * bytes;
      for (int lane = 0; lane < kPoints; ++lane) {
        char* const to = pairs + at[k & 2][lane] + k % 2 * bytes;
        for (uint32_t b = 0; b < bytes; b += 2) memcpy(to + b, map + offsets[k][lane] + b, 2);
      }
    }
  }
};

}  // namespace ROI_ISA
}  // namespace roi
