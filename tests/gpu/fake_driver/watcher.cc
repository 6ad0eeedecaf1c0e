// Takes the place of libroi_kernels.so. It notes what the unchanged adapter hands to each op, and
// passes the call on to the emulated kernels, with addresses that the host can read.
#include <dlfcn.h>

#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "cc/kernels/operator.h"
#include "tests/gpu/fake_driver/machine.h"
#include "tests/harness/subnormals.h"

namespace roi {
namespace {

std::mutex mutex;  // The emulation runs one launch at a time.
std::map<const Operator*, std::string> names;
std::string notes;

// The kernel library's function of the same name as the caller.
template <typename... Parameters>
__attribute__((noinline)) auto Original() {
  Dl_info caller;
  dladdr(__builtin_return_address(0), &caller);
  return reinterpret_cast<Status (*)(Parameters...)>(dlsym(RTLD_NEXT, caller.dli_sname));
}

class WatchedContext : public Context {
 public:
  explicit WatchedContext(Context& lent) : lent_(lent) { device = lent.device; }

  void* Readable(void* address) {
    devices_.insert(fake_device_of(address));
    return fake_contents(address);
  }

  // As probe.py reads it.
  std::string Note(const std::string& op) const {
    std::string note = Text(op, " ", uintptr_t(lent_.stream), " ", fake_current_device());
    for (int device : devices_) note += Text(" ", device);
    return note + "\n";
  }

 private:
  void* Allocate(size_t bytes) override {
    char* scratch = lent_.Scratch<char>(bytes);
    if (uintptr_t(scratch) % 16 != 0) Fail(Fault::kDevice, "the scratch is not aligned.");
    return Readable(scratch);
  }

  Context& lent_;
  std::set<int> devices_;
};

}  // namespace

Status Operator::Configure(const std::string& name, const Attrs& attrs) {
  const std::lock_guard lock(mutex);
  names[this] = name;
  return Original<Operator*, const std::string&, const Attrs&>()(this, name, attrs);
}

Status Operator::Run(const Call& call, Context& context) const {
  const auto run = Original<const Operator*, const Call&, Context&>();
  const std::lock_guard lock(mutex);
  if (context.device == Device::kCpu) {
    notes += Text(names.at(this), " 0 ", kHost, "\n");
    return run(this, call, context);
  }
  WatchedContext watched(context);
  Call readable = call;
  for (std::vector<Tensor>* tensors : {&readable.inputs, &readable.outputs}) {
    for (Tensor& tensor : *tensors) {
      if (tensor.size() > 0) tensor.data = watched.Readable(tensor.data);
    }
  }
  const harness::SubnormalMode mode(call, Device::kCuda);
  const Status status = run(this, readable, watched);
  notes += watched.Note(names.at(this));
  return status;
}

}  // namespace roi

// A line for each run since the last call.
extern "C" const char* fake_take_notes() {
  static std::string taken;
  const std::lock_guard lock(roi::mutex);
  taken = std::exchange(roi::notes, {});
  return taken.c_str();
}

extern "C" const char* fake_op_names() {
  static std::string all;
  all.clear();
  for (const std::string& name : roi::Operator::Names()) all += name + " ";
  return all.c_str();
}
