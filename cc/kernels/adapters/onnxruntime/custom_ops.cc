// Every op as a custom op of ONNX Runtime's CPU provider. It links nothing of the runtime.
//
// A node has the domain "tf_roi_ops", the op's name as its type, and one string attribute,
// "attributes", with the op's attributes as "name=value" words. That is a stored format.
#include <algorithm>
#include <thread>

#include "cc/kernels/adapters/onnxruntime/schema.h"
#include "cc/kernels/common/cpu/heap_context.h"
#include "cc/kernels/common/cpu/subnormals.h"
#include "cc/kernels/operator.h"
#include "onnxruntime_c_api.h"

namespace roi {
namespace {

// ONNX Runtime 1.17 cannot load the node that reads the indices of [R, 5] boxes.
constexpr int kApiVersion = 18;
const OrtApi* api;

// A failure on its way out to the runtime.
struct Failure {
  OrtStatus* status;
};

void Check(OrtStatus* status) {
  if (status) throw Failure{status};
}

void Check(const Status& status) {
  const OrtErrorCode code = status.fault == Fault::kOutOfMemory ? ORT_FAIL : ORT_INVALID_ARGUMENT;
  if (!status.ok()) Check(api->CreateStatus(code, status.message.c_str()));
}

// Runs `body` for a caller in C, which no exception may reach.
template <typename Body>
OrtStatus* Guarded(const std::string& function, Body body) {
  try {
    body();
    return nullptr;
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const Error& error) {
    return api->CreateStatus(ORT_INVALID_ARGUMENT, Text(function, ": ", error.message).c_str());
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, Text(function, ": ", error.what()).c_str());
  }
}

Tensor View(const OrtValue* value) {
  constexpr ONNXTensorElementDataType kTypes[] = {
      // As in DType.
      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16,
      ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,   ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,
      ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,   ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
      ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,   ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL};
  int is_tensor = 0;
  if (value) Check(api->IsTensor(value, &is_tensor));
  Require(is_tensor, "each input and output of the node must be a tensor.");
  OrtTensorTypeAndShapeInfo* info;
  Check(api->GetTensorTypeAndShape(value, &info));
  const std::shared_ptr<OrtTensorTypeAndShapeInfo> owner(info, api->ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType type;
  size_t rank;
  Check(api->GetTensorElementType(info, &type));
  Check(api->GetDimensionsCount(info, &rank));
  Tensor tensor{DType(std::find(kTypes, std::end(kTypes), type) - kTypes), Shape(rank), nullptr};
  Check(api->GetDimensions(info, tensor.shape.data(), rank));
  Check(api->GetTensorMutableData(const_cast<OrtValue*>(value), &tensor.data));
  return tensor;
}

class PoolContext : public HeapContext {
 public:
  // The runtime does not tell the size of its pool. Too high a guess costs little, as a task that
  // starts late finds no work left.
  explicit PoolContext(OrtKernelContext* context) : context_(context) {
    static const int cores = std::thread::hardware_concurrency();
    threads = Max(cores, 1);
  }

  void RunOn(int count, const std::function<void()>& task) override {
    const auto run = [](void* task, size_t) {
      const FlushSubnormals flush;
      (*static_cast<std::function<void()>*>(task))();
    };
    void* const data = const_cast<std::function<void()>*>(&task);
    Check(api->KernelContext_ParallelFor(context_, run, count, 0, data));
  }

 private:
  OrtKernelContext* context_;
};

class Kernel {
 public:
  Kernel(const std::string& name, const OrtKernelInfo* info) : schema_(Schema::Of(name)) {
    size_t size;
    Check(api->KernelInfoGetAttribute_string(info, "attributes", nullptr, &size));
    std::string words(size, 0);
    Check(api->KernelInfoGetAttribute_string(info, "attributes", words.data(), &size));
    attrs_ = schema_.Complete(words.c_str());
    Check(op_.Configure(name, attrs_));
  }

  OrtStatus* Compute(OrtKernelContext* context) const {
    return Guarded(op_.function(), [&] {
      size_t inputs, outputs;
      Check(api->KernelContext_GetInputCount(context, &inputs));
      Check(api->KernelContext_GetOutputCount(context, &outputs));
      Call call;
      std::vector<PartialShape> shapes;
      for (size_t i = 0; i < inputs; ++i) {
        const OrtValue* value = nullptr;
        Check(api->KernelContext_GetInput(context, i, &value));
        shapes.push_back(call.inputs.emplace_back(View(value)).shape);
      }
      Signature signature;
      Check(op_.Infer(shapes, &signature));
      const std::vector<DType> types = schema_.OutputTypes(attrs_, call.inputs);
      Require(outputs == types.size(), "expected ", types.size(), " outputs, got ", outputs, ".");
      for (size_t i = 0; i < outputs; ++i) {
        const Shape& shape = *signature.outputs[i].shape;
        OrtValue* value = nullptr;
        Check(api->KernelContext_GetOutput(context, i, shape.data(), shape.size(), &value));
        const DType type = call.outputs.emplace_back(View(value)).type;
        Require(type == types[i], "output ", i, " must be ", NameOf(types[i]), ", got ",
                NameOf(type), ".");
      }
      PoolContext lent(context);
      const FlushSubnormals flush;
      Check(op_.Run(call, lent));
    });
  }

 private:
  const Schema& schema_;
  Attrs attrs_;
  Operator op_;
};

// To the runtime, an op takes and gives any number of tensors of any types. Kernel checks them.
struct CustomOp : OrtCustomOp {
  explicit CustomOp(std::string op_name) : OrtCustomOp{}, name(std::move(op_name)) {
    using Op = const OrtCustomOp*;
    version = kApiVersion;
    GetName = [](Op op) { return static_cast<const CustomOp*>(op)->name.c_str(); };
    GetExecutionProviderType = [](Op) { return "CPUExecutionProvider"; };
    GetStartVersion = GetEndVersion = [](Op) { return 1; };
    GetInputTypeCount = GetOutputTypeCount = [](Op) { return size_t{1}; };
    GetInputType =
        GetOutputType = [](Op, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; };
    GetInputCharacteristic =
        GetOutputCharacteristic = [](Op, size_t) { return INPUT_OUTPUT_VARIADIC; };
    GetVariadicInputMinArity = GetVariadicOutputMinArity = [](Op) { return 1; };
    GetVariadicInputHomogeneity = GetVariadicOutputHomogeneity = [](Op) { return 0; };
    GetInputMemoryType = [](Op, size_t) { return OrtMemTypeDefault; };
    CreateKernelV2 = [](Op op, const OrtApi*, const OrtKernelInfo* info, void** kernel) {
      const std::string& name = static_cast<const CustomOp*>(op)->name;
      return Guarded(name, [&] { *kernel = new Kernel(name, info); });
    };
    KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
      return static_cast<Kernel*>(kernel)->Compute(context);
    };
    KernelDestroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  }

  std::string name;
};

// Sessions refer to the domain and its ops for as long as they live, so neither is ever freed.
OrtCustomOpDomain* MakeDomain() {
  OrtCustomOpDomain* domain;
  Check(api->CreateCustomOpDomain("tf_roi_ops", &domain));
  for (const std::string& name : Operator::Names()) {
    Check(api->CustomOpDomain_Add(domain, new CustomOp(name)));
  }
  return domain;
}

}  // namespace
}  // namespace roi

// The runtime calls this when the library is registered with a session's options.
extern "C" ROI_API OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                                const OrtApiBase* base) {
  using namespace roi;
  static const bool is_new_enough = (api = base->GetApi(kApiVersion));
  if (!is_new_enough) {
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "tf_roi_ops needs ONNX Runtime 1.18 or later.");
  }
  return Guarded("tf_roi_ops", [&] {
    static OrtCustomOpDomain* const domain = MakeDomain();
    Check(api->AddCustomOpDomain(options, domain));
  });
}
