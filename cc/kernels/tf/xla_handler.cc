// Answers the custom calls that xla_lowering.cc emits.
#include "cc/kernels/cpu/page_pool.h"
#include "cc/kernels/tf/bridge.h"
#include "tsl/platform/denormal.h"
#include "xla/ffi/api/ffi.h"

struct CUstream_st;

namespace xla::ffi {
const XLA_FFI_Api* GetXlaFfiApi();  // Older releases export it and do not declare it.
}

namespace roi {
namespace {

namespace ffi = xla::ffi;

DType TypeOf(const ffi::AnyBuffer& buffer) {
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
    default:
      return DType::kInt64;
  }
}

Tensor View(const ffi::AnyBuffer& buffer) {
  const auto lengths = buffer.dimensions();
  return {TypeOf(buffer), Shape(lengths.begin(), lengths.end()), buffer.untyped_data()};
}

class HostContext : public Context {
 public:
  explicit HostContext(ffi::ThreadPool& pool) : pool_(pool) {
    threads = Max<int>(pool.num_threads(), 1);
  }

  void Schedule(std::function<void()> task) override { pool_.Schedule(std::move(task)); }

 private:
  // XLA lends no scratch on the host.
  void* Allocate(size_t bytes) override {
    if (PooledPages pages = TakePages(bytes)) return large_.emplace_back(std::move(pages)).get();
    return small_.emplace_back(new char[bytes]).get();
  }

  ffi::ThreadPool& pool_;
  std::vector<PooledPages> large_;
  std::vector<std::unique_ptr<char[]>> small_;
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

ffi::Error Answer(Context& context, std::string_view name, std::string_view attrs,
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
  if (status.ok()) return ffi::Error::Success();
  return ffi::Error(ffi::ErrorCode(ToAbsl(status).code()), status.message);
}

ffi::Error OnHost(ffi::ThreadPool pool, std::string_view name, std::string_view attrs,
                  ffi::RemainingArgs inputs, ffi::RemainingRets outputs) {
  const tsl::port::ScopedFlushDenormal flush;  // As on the pool's threads.
  HostContext context(pool);
  return Answer(context, name, attrs, inputs, outputs);
}

ffi::Error OnCuda(CUstream_st* stream, ffi::ScratchAllocator allocator, std::string_view name,
                  std::string_view attrs, ffi::RemainingArgs inputs, ffi::RemainingRets outputs) {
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

XLA_FFI_DEFINE_HANDLER(kHostHandler, OnHost, WithOperands(ffi::Ffi::Bind().Ctx<ffi::ThreadPool>()));
XLA_FFI_DEFINE_HANDLER(kCudaHandler, OnCuda,
                       WithOperands(ffi::Ffi::Bind()
                                        .Ctx<ffi::PlatformStream<CUstream_st*>>()
                                        .Ctx<ffi::ScratchAllocator>()));

XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "Host", kHostHandler);
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "CUDA", kCudaHandler);

}  // namespace
}  // namespace roi
