// The OpKernel of every op, for CPU and GPU.
#include "tensorflow/core/framework/op_kernel.h"

#include "absl/strings/match.h"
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

// Runs `op` on the context's first `input_count` inputs.
void RunOp(const NodeOperator& op, int input_count, tf::OpKernelContext* context, Device device) {
  OP_REQUIRES_OK(context, ToAbsl(op.configured));
  Call call;
  std::vector<PartialShape> shapes;
  for (int i = 0; i < input_count; ++i) {
    call.inputs.push_back(View(context->input(i)));
    shapes.push_back(call.inputs.back().shape);
  }
  Signature signature;
  OP_REQUIRES_OK(context, ToAbsl(op.Infer(shapes, &signature)));
  KernelContext lent(context, device);
  std::map<int, tf::Tensor> reused;
  for (int i = 0; i < context->num_outputs(); ++i) {
    tf::Tensor block, *output = &block;
    const tf::TensorShape shape(*signature.outputs[i].shape);
    if (lent.Reuse(context->expected_output_dtype(i), shape, &block)) {
      reused[i] = block;
    } else {
      OP_REQUIRES_OK(context, context->allocate_output(i, shape, &output));
    }
    call.outputs.push_back(View(*output));
  }
  // As on the pool's threads, so that no bit depends on which thread ran a shard.
  const tf::port::ScopedFlushDenormal flush;
  OP_REQUIRES_OK(context, ToAbsl(op.Run(call, lent)));
  // Only now, as `set_output` copies a tensor that a scoped allocator should have made.
  for (const auto& [i, block] : reused) context->set_output(i, block);
}

Device DeviceOf(tf::OpKernelConstruction* construction) {
  return construction->device_type() == tf::DEVICE_GPU ? Device::kCuda : Device::kCpu;
}

class RoiOpKernel : public tf::OpKernel {
 public:
  explicit RoiOpKernel(tf::OpKernelConstruction* construction)
      : OpKernel(construction), op_(construction->def()), device_(DeviceOf(construction)) {}

  void Compute(tf::OpKernelContext* context) override {
    RunOp(op_, num_inputs(), context, device_);
  }

 private:
  const NodeOperator op_;
  const Device device_;
};

// Runs whichever of our ops a serialised NodeDef names, so one kernel serves all attributes. It is
// for eager calls alone, and no graph holds it. See tf_roi_ops/_core/eager_calls.py.
constexpr char kEagerCall[] = "RoiOpsEagerCall";
REGISTER_OP(kEagerCall)
    .Input("inputs: Tin")
    .Input("node: string")
    .Attr("Tin: list(type)")
    .Attr("Tout: list(type)")
    .Output("outputs: Tout");

class EagerCallKernel : public tf::OpKernel {
 public:
  explicit EagerCallKernel(tf::OpKernelConstruction* construction)
      : OpKernel(construction), device_(DeviceOf(construction)) {}

  void Compute(tf::OpKernelContext* context) override {
    tf::NodeDef node;
    OP_REQUIRES_OK(context, Parse(context->input(num_inputs() - 1), &node));
    RunOp(NodeOperator(node), num_inputs() - 1, context, device_);
  }

 private:
  // The kernels trust the types of their tensors, so this checks all that TensorFlow would have.
  absl::Status Parse(const tf::Tensor& text, tf::NodeDef* node) const {
    const absl::Status misfit = absl::InvalidArgumentError(
        "node must be the NodeDef of an op of tf_roi_ops that has these inputs and outputs.");
    if (text.dims() != 0 || !node->ParseFromString(std::string(text.scalar<tf::tstring>()())) ||
        !absl::StartsWith(node->op(), kOpPrefix)) {
      return misfit;
    }
    const tf::OpDef* op;
    tf::DataTypeVector inputs, outputs;
    TF_RETURN_IF_ERROR(tf::OpRegistry::Global()->LookUpOpDef(node->op(), &op));
    TF_RETURN_IF_ERROR(tf::ValidateNodeDef(*node, *op));
    TF_RETURN_IF_ERROR(tf::InOutTypesForNode(*node, *op, &inputs, &outputs));
    inputs.push_back(tf::DT_STRING);
    return inputs == input_types() && outputs == output_types() ? absl::OkStatus() : misfit;
  }

  const Device device_;
};

template <typename Kernel>
tf::OpKernel* Make(tf::OpKernelConstruction* construction) {
  return new Kernel(construction);
}

bool RegisterOn(const char* device) {
  RegisterKernel(kEagerCall, device, Make<EagerCallKernel>);
  return RegisterAllOps(device, Make<RoiOpKernel>);
}

const bool kOnCpu = RegisterOn(tf::DEVICE_CPU);
const bool kOnGpu = Operator::HasCuda() && RegisterOn(tf::DEVICE_GPU);

}  // namespace
}  // namespace roi
