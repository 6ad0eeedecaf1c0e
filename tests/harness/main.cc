// Runs ops without TensorFlow. client.py writes requests to standard input:
//
//   op cpu|cuda threads most_blocks misalign repeats input_count attrs...
//   for each input:  type rank lengths...  and then its bytes
//   the types of the outputs
//
// The answer is a line "fault message", or "0 milliseconds steps" and for each output a
// line of lengths and its bytes.
#include <thread>

#include "cc/kernels/operator.h"
#include "tests/harness/device.h"
#include "tests/harness/subnormals.h"

#ifdef HARNESS_WITH_EMULATION
#include "tests/harness/cuda_emulation.h"
#endif

namespace harness {
namespace {

class TestContext : public roi::Context {
 public:
  explicit TestContext(Memory& memory) : memory_(memory) {}
  ~TestContext() override {
    for (std::thread& helper : helpers_) helper.join();
  }

  void Schedule(std::function<void()> task) override { helpers_.emplace_back(std::move(task)); }

  // The next run gets the same scratch, as from a caching allocator.
  void Rewind() { lent_ = 0; }

 private:
  void* Allocate(size_t bytes) override {
    if (lent_ == scratch_.size()) scratch_.push_back(memory_.Allocate(bytes));
    return scratch_[lent_++].get();
  }

  Memory& memory_;
  std::vector<std::thread> helpers_;
  std::vector<std::shared_ptr<char>> scratch_;
  size_t lent_ = 0;
};

std::istringstream NextLine() {
  std::string line;
  if (!std::getline(std::cin, line)) std::exit(0);
  return std::istringstream(line);
}

size_t BytesOf(const roi::Tensor& tensor) { return tensor.size() * roi::SizeOf(tensor.type); }

class Request {
 public:
  Request() {
    std::istringstream header = NextLine();
    std::string device, attrs;
    int64_t most_blocks, inputs;
    header >> name_ >> device >> threads_ >> most_blocks >> misalign_ >> repeats_ >> inputs;
    std::getline(header, attrs);
    attrs_ = roi::Attrs(attrs);
    device_ = device == "cuda" ? roi::Device::kCuda : roi::Device::kCpu;
    memory_ = device == "cuda" ? std::make_unique<GpuMemory>() : std::make_unique<Memory>();
#ifdef HARNESS_WITH_EMULATION
    emulation::most_blocks = most_blocks;
    emulation::busiest_steps = 0;
#endif
    while (inputs--) ReadInput();
    std::istringstream types = NextLine();
    for (int type; types >> type;) call_.outputs.push_back({roi::DType(type)});
  }

  void Answer() {
    const roi::Status status = Run();
    if (!status.ok()) std::cout << int(status.fault) << " " << status.message << "\n";
    for (size_t i = 0; status.ok() && i < call_.outputs.size(); ++i) WriteOutput(call_.outputs[i]);
    std::cout.flush();
  }

 private:
  // A misaligned tensor starts one element into its memory.
  bool Place(roi::Tensor& tensor) {
    const size_t shift = misalign_ * roi::SizeOf(tensor.type);
    char* memory = held_.emplace_back(memory_->Allocate(BytesOf(tensor) + shift)).get();
    tensor.data = memory + shift;
    return memory || BytesOf(tensor) == 0;
  }

  void ReadInput() {
    std::istringstream line = NextLine();
    int type, rank;
    line >> type >> rank;
    roi::Tensor tensor{roi::DType(type), roi::Shape(rank)};
    for (int64_t& length : tensor.shape) line >> length;
    std::vector<char> bytes(BytesOf(tensor));
    std::cin.read(bytes.data(), bytes.size());
    Place(tensor);
    memory_->Copy(bytes.data(), bytes.size(), tensor.as<char>());
    call_.inputs.push_back(tensor);
  }

  void WriteOutput(const roi::Tensor& tensor) {
    for (int64_t length : tensor.shape) std::cout << length << " ";
    std::vector<char> bytes(BytesOf(tensor));
    memory_->Copy(tensor.as<char>(), bytes.size(), bytes.data());
    (std::cout << "\n").write(bytes.data(), bytes.size());
  }

  roi::Status Run() {
    roi::Operator op;
    roi::Signature signature;
    std::vector<roi::PartialShape> shapes;
    for (const roi::Tensor& input : call_.inputs) shapes.push_back(input.shape);
    roi::Status status = op.Configure(name_, attrs_);
    if (status.ok()) status = op.Infer(shapes, &signature);
    if (!status.ok()) return status;
    for (size_t i = 0; i < call_.outputs.size(); ++i) {
      call_.outputs[i].shape = *signature.outputs.at(i).shape;
      if (!Place(call_.outputs[i])) return {roi::Fault::kOutOfMemory, "no room for an output."};
    }

    const SubnormalMode mode(call_, device_);
    TestContext context(*memory_);
    context.device = device_;
    context.threads = threads_;
    const auto run = [&](int times) {
      return memory_->Milliseconds([&] {
        for (int i = 0; i < times && status.ok(); ++i) {
          context.Rewind();
          status = op.Run(call_, context);
        }
      });
    };
    run(1);
    int64_t steps = 0;
#ifdef HARNESS_WITH_EMULATION
    steps = emulation::busiest_steps;
#endif
    if (repeats_ > 0) memory_->Pause();
    const double milliseconds = repeats_ > 0 ? run(repeats_) / repeats_ : 0;
    if (status.ok()) std::cout << "0 " << milliseconds << " " << steps << "\n";
    return status;
  }

  std::string name_;
  roi::Attrs attrs_;
  roi::Device device_;
  int threads_, misalign_, repeats_;
  std::unique_ptr<Memory> memory_;
  std::vector<std::shared_ptr<char>> held_;
  roi::Call call_;
};

}  // namespace
}  // namespace harness

int main() {
  std::ios::sync_with_stdio(false);
  for (;;) harness::Request().Answer();
}
