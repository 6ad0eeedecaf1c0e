// The stated limits. docs/api.md lists them for users.
#pragma once

#include <cstdint>

namespace roi {

constexpr int kMaxSide = 16384;  // Of an output, a group grid, a window or a stride.
constexpr int kMaxSamplingRatio = 256;
constexpr int kMaxLevels = 16;
constexpr int kMaxAssignedPairs = 8192;  // The shorter side of a cost matrix.
constexpr int kMaxKeptBoxes = 1 << 24;
// Sampling on a GPU counts in 32 bits within a row of a map, and within an image of its gradient.
constexpr int kMaxSampledChannels = 1 << 24;
constexpr int kMaxSortedReads = 1 << 30;
constexpr double kMaxScale = 1 << 20;
constexpr double kMaxScaledCoordinate = 1 << 24;
constexpr int64_t kMaxPastedPixels = int64_t{1} << 34;
constexpr int64_t kMaxIndex = INT32_MAX;            // Cells of one map, or boxes of one list.
constexpr int64_t kMaxElements = int64_t{1} << 48;  // Of one result, so sizes cannot overflow.

}  // namespace roi
