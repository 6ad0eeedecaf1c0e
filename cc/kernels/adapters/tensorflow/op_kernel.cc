// The OpKernel of every op, for CPU and GPU.
#include "tensorflow/core/framework/op_kernel.h"

#include "cc/kernels/adapters/tensorflow/bridge.h"
#include "cc/kernels/adapters/tensorflow/large_blocks.h"
#include "cc/kernels/common/cpu/huge_pages.h"
#include "tensorflow/core/platform/denormal.h"
#include "tensorflow/core/platform/threadpool.h"
#include "xla/stream_executor/stream.h"

namespace roi {
namespace {

namespace tf = tensorflow;

DType TypeOf(const tf::Tensor& tensor) {
  switch (tensor.dtype()) {
    case tf::DT_HALF:
      return DType::kFloat16;
    case tf::DT_BFLOAT16:
      return DType::kBFloat16;
    case tf::DT_FLOAT:
      return DType::kFloat32;
    case tf::DT_DOUBLE:
      return DType::kFloat64;
    case tf::DT_INT32:
      return DType::kInt32;
    case tf::DT_INT64:
      return DType::kInt64;
    case tf::DT_UINT8:
      return DType::kUInt8;
    case tf::DT_BOOL:
      return DType::kBool;
    default:
      return DType::kUnknown;
  }
}

Tensor View(const tf::Tensor& tensor) {
  const auto lengths = tensor.shape().dim_sizes();
  return {TypeOf(tensor), Shape(lengths.begin(), lengths.end()), tensor.data()};
}

class KernelContext : public Context {
 public:
  KernelContext(tf::OpKernelContext* context, Device where) : context_(context) {
    device = where;
    if (device == Device::kCuda) {
      stream = context->op_device_context()->stream()->platform_specific_handle().stream;
    } else {
      threads = context->device()->tensorflow_cpu_worker_threads()->num_threads;
    }
  }

  void Schedule(std::function<void()> task) override {
    context_->device()->tensorflow_cpu_worker_threads()->workers->Schedule(std::move(task));
  }

  // Takes a large tensor on the CPU from LargeBlocks. Returns false if TensorFlow should allocate.
  bool Reuse(tf::DataType type, const tf::TensorShape& shape, tf::Tensor* tensor) const {
    const size_t bytes = shape.num_elements() * tf::DataTypeSize(type);
    const bool suits = LargeBlocks::kLeastBytes <= bytes && bytes <= LargeBlocks::kMostKeptBytes;
    if (!suits || context_->get_allocator({})->Name() != "cpu") return false;
    *tensor = tf::Tensor(LargeBlocks::Get(), type, shape);
    return tensor->IsInitialized();
  }

 private:
  void* Allocate(size_t bytes) override {
    tf::Tensor& scratch = scratch_.emplace_back();
    const tf::TensorShape shape({int64_t(bytes)});
    if (!Reuse(tf::DT_UINT8, shape, &scratch) &&
        !context_->allocate_temp(tf::DT_UINT8, shape, &scratch).ok()) {
      return nullptr;
    }
    if (device == Device::kCpu) PreferHugePages(scratch.data(), bytes);
    return scratch.data();
  }

  tf::OpKernelContext* context_;
  std::vector<tf::Tensor> scratch_;
};

class RoiOpKernel : public tf::OpKernel {
 public:
  explicit RoiOpKernel(tf::OpKernelConstruction* construction)
      : OpKernel(construction),
        op_(construction),
        device_(construction->device_type() == tf::DEVICE_GPU ? Device::kCuda : Device::kCpu) {}

  void Compute(tf::OpKernelContext* context) override {
    OP_REQUIRES_OK(context, ToAbsl(op_.configured));
    Call call;
    std::vector<PartialShape> shapes;
    for (int i = 0; i < context->num_inputs(); ++i) {
      call.inputs.push_back(View(context->input(i)));
      shapes.push_back(call.inputs.back().shape);
    }
    Signature signature;
    OP_REQUIRES_OK(context, ToAbsl(op_.Infer(shapes, &signature)));
    KernelContext lent(context, device_);
    for (int i = 0; i < context->num_outputs(); ++i) {
      tf::Tensor reused, *output = &reused;
      const tf::TensorShape shape(*signature.outputs[i].shape);
      if (lent.Reuse(context->expected_output_dtype(i), shape, &reused)) {
        context->set_output(i, reused);
      } else {
        OP_REQUIRES_OK(context, context->allocate_output(i, shape, &output));
      }
      call.outputs.push_back(View(*output));
    }
    // As on the pool's threads, so that no bit depends on which thread ran a shard.
    const tf::port::ScopedFlushDenormal flush;
    OP_REQUIRES_OK(context, ToAbsl(op_.Run(call, lent)));
  }

 private:
  const NodeOperator op_;
  const Device device_;
};

tf::OpKernel* Make(tf::OpKernelConstruction* construction) { return new RoiOpKernel(construction); }

const bool kOnCpu = RegisterAllOps(tf::DEVICE_CPU, Make);
const bool kOnGpu = Operator::HasCuda() && RegisterAllOps(tf::DEVICE_GPU, Make);

}  // namespace
}  // namespace roi
