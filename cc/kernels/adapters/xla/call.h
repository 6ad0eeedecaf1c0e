// Runs an op for XLA. It needs only XLA's FFI headers, so TensorFlow and JAX share it.
#pragma once

#include "cc/kernels/common/cpu/heap_context.h"
#include "cc/kernels/common/cpu/subnormals.h"
#include "cc/kernels/operator.h"
#include "xla/ffi/api/ffi.h"

struct CUstream_st;

namespace roi {

namespace ffi = xla::ffi;

inline DType TypeOf(const ffi::AnyBuffer& buffer) {
  switch (buffer.element_type()) {
    case ffi::F16:
      return DType::kFloat16;
    case ffi::BF16:
      return DType::kBFloat16;
    case ffi::F32:
      return DType::kFloat32;
    case ffi::F64:
      return DType::kFloat64;
    case ffi::S32:
      return DType::kInt32;
    case ffi::S64:
      return DType::kInt64;
    case ffi::U8:
      return DType::kUInt8;
    case ffi::PRED:
      return DType::kBool;
    default:
      return DType::kUnknown;
  }
}

inline Tensor View(const ffi::AnyBuffer& buffer) {
  const auto lengths = buffer.dimensions();
  return {TypeOf(buffer), Shape(lengths.begin(), lengths.end()), buffer.untyped_data()};
}

class HostContext : public HeapContext {
 public:
  explicit HostContext(ffi::ThreadPool& pool) : pool_(pool) {
    threads = Max<int>(pool.num_threads(), 1);
  }

  void Schedule(std::function<void()> task) override { pool_.Schedule(std::move(task)); }

 private:
  ffi::ThreadPool& pool_;
};

class StreamContext : public Context {
 public:
  StreamContext(CUstream_st* on, ffi::ScratchAllocator& allocator) : allocator_(allocator) {
    device = Device::kCuda;
    stream = on;
  }

 private:
  void* Allocate(size_t bytes) override { return allocator_.Allocate(bytes, 16).value_or(nullptr); }

  ffi::ScratchAllocator& allocator_;
};

inline ffi::Error ToFfi(const Status& status) {
  if (status.ok()) return ffi::Error::Success();
  if (status.fault == Fault::kDevice) return ffi::Error::Internal(status.message);
  if (status.fault != Fault::kOutOfMemory) return ffi::Error::InvalidArgument(status.message);
  return ffi::Error(ffi::ErrorCode::kResourceExhausted, status.message);
}

inline ffi::Error Answer(Context& context, std::string_view name, std::string_view attrs,
                         ffi::RemainingArgs inputs, ffi::RemainingRets outputs) {
  Call call;
  for (size_t i = 0; i < inputs.size(); ++i)
    call.inputs.push_back(View(*inputs.get<ffi::AnyBuffer>(i)));
  for (size_t i = 0; i < outputs.size(); ++i) {
    call.outputs.push_back(View(**outputs.get<ffi::AnyBuffer>(i)));
  }
  Operator op;
  Status status = op.Configure(std::string(name), Attrs(std::string(attrs)));
  if (status.ok()) status = op.Run(call, context);
  return ToFfi(status);
}

inline ffi::Error OnHost(ffi::ThreadPool pool, std::string_view name, std::string_view attrs,
                         ffi::RemainingArgs inputs, ffi::RemainingRets outputs) {
  const FlushSubnormals flush(true);  // As on the pool's threads.
  HostContext context(pool);
  return Answer(context, name, attrs, inputs, outputs);
}

inline ffi::Error OnStream(CUstream_st* stream, ffi::ScratchAllocator allocator,
                           std::string_view name, std::string_view attrs, ffi::RemainingArgs inputs,
                           ffi::RemainingRets outputs) {
  StreamContext context(stream, allocator);
  return Answer(context, name, attrs, inputs, outputs);
}

template <typename Binding>
auto WithOperands(Binding binding) {
  return std::move(binding)
      .template Attr<std::string_view>("op")
      .template Attr<std::string_view>("attrs")
      .RemainingArgs()
      .RemainingRets();
}

inline auto HostBinding() { return WithOperands(ffi::Ffi::Bind().Ctx<ffi::ThreadPool>()); }

inline auto StreamBinding() {
  return WithOperands(
      ffi::Ffi::Bind().Ctx<ffi::PlatformStream<CUstream_st*>>().Ctx<ffi::ScratchAllocator>());
}

}  // namespace roi
