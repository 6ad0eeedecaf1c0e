// For tensors too large for the caches. Stores bypass them, as a result would only push the input
// out, and an ordinary store first reads the line that it is about to overwrite.
#pragma once

#include <initializer_list>

#include "cc/kernels/cpu/vector.h"

namespace roi {
inline namespace ROI_ISA {

constexpr int64_t kLeastStreamedBytes = 8 << 20;

// For a result of `elements` values that is written `channels` at a time, in whole cache lines.
template <typename T>
bool ShouldStream(int64_t elements, int64_t channels, std::initializer_list<const void*> tensors) {
  uintptr_t bits = channels * Min(sizeof(T), sizeof(int32_t));
  for (const void* tensor : tensors) bits |= reinterpret_cast<uintptr_t>(tensor);
  return bits % 64 == 0 && elements >= kLeastStreamedBytes / int64_t{sizeof(T)};
}

template <typename V>
ROI_HD void Stream(V value, void* to) {
#ifdef __x86_64__
  if constexpr (sizeof(V) == 8)
    _mm_stream_si64(static_cast<long long*>(to), BitCast<long long>(value));
  if constexpr (sizeof(V) == 16) _mm_stream_si128(static_cast<__m128i*>(to), __m128i(value));
#ifdef __AVX2__
  if constexpr (sizeof(V) == 32) _mm256_stream_si256(static_cast<__m256i*>(to), __m256i(value));
  if constexpr (sizeof(V) == 64) _mm512_stream_si512(static_cast<__m512i*>(to), __m512i(value));
#endif
#else
  memcpy(to, &value, sizeof value);
#endif
}

// Streams the whole cache lines of a run that may start and end anywhere.
template <typename T>
ROI_HD void StreamCopy(const T* from, int64_t count, T* to) {
  constexpr int kLine = 64 / sizeof(T);
  const int64_t begin = Min<int64_t>(-reinterpret_cast<uintptr_t>(to) % 64 / sizeof(T), count);
  const int64_t end = count - (count - begin) % kLine;
  for (int64_t i = begin; i < end; i += kLanes<T>) Stream(Read<Words>(from + i), to + i);
  memcpy(to, from, begin * sizeof(T));
  memcpy(to + end, from + end, (count - end) * sizeof(T));
}

// Fetches `count` values from some way past `at`. A CPU is slow to follow runs that take turns.
template <int bytes_ahead = 2048, typename T>
ROI_HD void FetchAhead(const T* at, int64_t count) {
  const char* later = reinterpret_cast<const char*>(at) + bytes_ahead;
  for (size_t byte = 0; byte < count * sizeof(T); byte += 64) __builtin_prefetch(later + byte);
}

// Other threads may not see streamed values until this.
inline void FinishStreaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace ROI_ISA
}  // namespace roi
