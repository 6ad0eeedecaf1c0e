// Answers the custom calls that xla_lowering.cc emits, on the host and on a GPU.
#include "cc/kernels/adapters/tensorflow/bridge.h"
#include "cc/kernels/adapters/xla/call.h"

namespace xla::ffi {
const XLA_FFI_Api* GetXlaFfiApi();  // Older releases export it and do not declare it.
}

namespace roi {
namespace {

// Applies an op's shape rules to the lengths that its inputs have at run time, one vector for each.
ffi::Error CheckShapes(std::string_view name, std::string_view attrs, ffi::RemainingArgs inputs,
                       ffi::RemainingRets) {
  std::vector<PartialShape> shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor lengths = View(*inputs.get<ffi::AnyBuffer>(i));
    shapes.push_back(Shape(lengths.as<int32_t>(), lengths.as<int32_t>() + lengths.size()));
  }
  Operator op;
  Signature signature;
  const Status status = op.Configure(std::string(name), Attrs(std::string(attrs)));
  return ToFfi(status.ok() ? op.Infer(shapes, &signature) : status);
}

XLA_FFI_DEFINE_HANDLER(kShapeCheck, CheckShapes, WithOperands(ffi::Ffi::Bind()));
XLA_FFI_DEFINE_HANDLER(kHostHandler, OnHost, HostBinding());
XLA_FFI_DEFINE_HANDLER(kCudaHandler, OnStream, StreamBinding());

XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kShapeCheckTarget, "Host", kShapeCheck);
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "Host", kHostHandler);
XLA_FFI_REGISTER_HANDLER(ffi::GetXlaFfiApi(), kCustomCallTarget, "CUDA", kCudaHandler);

}  // namespace
}  // namespace roi
