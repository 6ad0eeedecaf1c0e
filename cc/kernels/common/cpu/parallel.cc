// ParallelFor, by self-scheduling: threads claim shards from an atomic counter.
#include "cc/kernels/common/cpu/parallel.h"

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

namespace roi {
namespace {

constexpr double kLeastShardElements = 1 << 17;  // Less is not worth waking a thread for.
constexpr int kShardsPerThread = 16;             // Evens out items of unequal cost.
constexpr int kYieldsBeforeSleep = 1000;

// Threads claim shards as they come, the caller among them. The caller thus waits only for shards
// that are running, never for a helper to start, and a pool whose threads all call at once cannot
// deadlock. A helper that starts too late finds nothing to claim and never touches `body`.
struct Job {
  const std::function<void(int64_t, int64_t)>* body;
  int64_t count, shards;
  std::atomic<int64_t> claimed{0}, finished{0};
  std::mutex mutex;
  std::condition_variable all_finished;
  std::exception_ptr error;

  int64_t Edge(int64_t shard) const { return count / shards * shard + Min(shard, count % shards); }

  void Work() {
    for (int64_t shard; (shard = claimed++) < shards;) {
      try {
        (*body)(Edge(shard), Edge(shard + 1));
      } catch (...) {
        std::lock_guard lock(mutex);
        error = std::current_exception();
      }
      if (++finished == shards) {
        std::lock_guard lock(mutex);
        all_finished.notify_one();
      }
    }
  }

  void Wait() {
    for (int i = 0; i < kYieldsBeforeSleep && finished < shards; ++i) std::this_thread::yield();
    std::unique_lock lock(mutex);
    all_finished.wait(lock, [&] { return finished == shards; });
    if (error) std::rethrow_exception(error);
  }
};

}  // namespace

int64_t ShardCount(const Context& context, double elements) {
  if (context.threads <= 1) return 1;
  return Clamp<double>(elements / kLeastShardElements, 1, context.threads * kShardsPerThread);
}

void ParallelFor(Context& context, int64_t count, double item_elements,
                 const std::function<void(int64_t, int64_t)>& body) {
  if (count == 0) return;
  const int64_t shards = Min(count, ShardCount(context, count * item_elements));
  if (shards == 1) return body(0, count);

  const auto job = std::make_shared<Job>();
  job->body = &body;
  job->count = count;
  job->shards = shards;
  context.RunOn(Min<int64_t>(context.threads, shards), [job] { job->Work(); });
  job->Wait();
}

}  // namespace roi
