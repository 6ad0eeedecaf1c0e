// Non-temporal stores and software prefetching.
//
// A result that is too large for the caches is written past them. It would only push the input out,
// and an ordinary store first reads the line that it is about to overwrite.
#pragma once

#include <initializer_list>

#include "cc/kernels/common/cpu/vector.h"

namespace roi {
inline namespace ROI_ISA {

constexpr int64_t kLeastNonTemporalBytes = 8 << 20;

// Whether to use non-temporal stores for a result of `elements` values that is written `channels`
// at a time. It must be large, and each run must be whole cache lines.
template <typename T>
bool ShouldBypassCache(int64_t elements, int64_t channels,
                       std::initializer_list<const void*> tensors) {
  uintptr_t bits = channels * Min(sizeof(T), sizeof(int32_t));
  for (const void* tensor : tensors) bits |= reinterpret_cast<uintptr_t>(tensor);
  return bits % 64 == 0 && elements >= kLeastNonTemporalBytes / int64_t{sizeof(T)};
}

template <typename V>
ROI_HD void StoreNonTemporal(V value, void* to) {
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

// A memcpy that writes whole cache lines non-temporally. The run may start and end anywhere.
template <typename T>
ROI_HD void CopyNonTemporal(const T* from, int64_t count, T* to) {
  constexpr int kLine = 64 / sizeof(T);
  const int64_t begin = Min<int64_t>(-reinterpret_cast<uintptr_t>(to) % 64 / sizeof(T), count);
  const int64_t end = count - (count - begin) % kLine;
  for (int64_t i = begin; i < end; i += kLanes<T>) StoreNonTemporal(Read<Words>(from + i), to + i);
  memcpy(to, from, begin * sizeof(T));
  memcpy(to + end, from + end, (count - end) * sizeof(T));
}

// Prefetches the cache lines at both ends of a run that will be written non-temporally. A line that
// the run fills only in part gets ordinary stores, which must first read it.
template <typename T>
ROI_HD void PrefetchEnds(T* to, int64_t count) {
  __builtin_prefetch(to, 1);
  __builtin_prefetch(to + count - 1, 1);
}

// Prefetches `count` values from some way past `at`. The hardware's prefetcher is slow to follow
// several interleaved sequences of addresses.
template <int bytes_ahead = 2048, typename T>
ROI_HD void Prefetch(const T* at, int64_t count) {
  const char* later = reinterpret_cast<const char*>(at) + bytes_ahead;
  for (size_t byte = 0; byte < count * sizeof(T); byte += 64) __builtin_prefetch(later + byte);
}

// Prefetches a run of memory bit by bit, during the arithmetic that comes before its use.
struct Lookahead {
  const char *next = nullptr, *end = nullptr;

  ROI_HD void Fetch(int64_t bytes) {
    for (const char* stop = next + Min<int64_t>(bytes, end - next); next < stop; next += 64)
      __builtin_prefetch(next, 0, 2);
  }
};

// Until this fence, other threads may not see what was stored non-temporally.
inline void FenceNonTemporalStores() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

}  // namespace ROI_ISA
}  // namespace roi
