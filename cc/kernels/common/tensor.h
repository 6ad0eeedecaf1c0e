// Tensors as the kernels see them, and dispatch from a data type to a C++ type.
#pragma once

#include <vector>

#include "cc/kernels/common/error.h"
#include "cc/kernels/common/half.h"

namespace roi {

// An adapter gives kUnknown for any other type, and Operator refuses it.
enum class DType {
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  kInt32,
  kInt64,
  kUInt8,
  kBool,
  kUnknown
};

inline int64_t SizeOf(DType type) {
  constexpr int kBytes[] = {2, 2, 4, 8, 4, 8, 1, 1};
  return kBytes[static_cast<int>(type)];
}

inline const char* NameOf(DType type) {
  constexpr const char* kNames[] = {"float16", "bfloat16", "float32", "float64",     "int32",
                                    "int64",   "uint8",    "bool",    "another type"};
  return kNames[static_cast<int>(type)];
}

using Shape = std::vector<int64_t>;

// A view of dense, row-major memory that the caller owns.
struct Tensor {
  DType type;
  Shape shape;
  void* data;

  int64_t size() const {
    uint64_t product = 1;  // Unsigned, as the sides of an empty tensor may be anything.
    for (int64_t length : shape) product *= length;
    return product;
  }

  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

// Calls `body` with a value of the C++ type of boxes, or of features.
template <typename Body>
void WithBoxType(DType type, Body body) {
  if (type == DType::kFloat64) return body(double{});
  Require(type == DType::kFloat32, "this kernel takes no ", NameOf(type), ".");
  body(float{});
}

template <typename Body>
void WithFeatureType(DType type, Body body) {
  if (type == DType::kFloat16) return body(Float16{});
  if (type == DType::kBFloat16) return body(BFloat16{});
  WithBoxType(type, body);
}

// Calls `body` with an unsigned integer of the type's size, for kernels that only move values.
template <typename Body>
void WithBits(DType type, Body body) {
  SizeOf(type) == 2 ? body(uint16_t{}) : SizeOf(type) == 4 ? body(uint32_t{}) : body(uint64_t{});
}

}  // namespace roi
