// The threads of an emulated block, as fibers of the calling thread.
//
// Each runs until it must wait for others: for its warp in a shuffle, or for the block at a
// barrier. Threads that wait for different things would hang on a GPU, and abort here.
// ThreadSanitizer sees a thread for each fiber, and no order among them but what the kernel's
// barriers give.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define IF_THREAD_SANITIZER(call) call
#else
#define IF_THREAD_SANITIZER(call)
#endif

// The sanitizers and the count of steps leave out the emulation's own work.
#define UNWATCHED __attribute__((noinline, no_sanitize_coverage, no_sanitize("address", "thread")))

namespace emulation {

struct Index {
  unsigned x;
};

inline Index thread_index;
// A step is a basic block. With -fsanitize-coverage=trace-pc, g++ has each one advance `clock`.
inline int64_t clock = 0;

class Block {
 public:
  static constexpr int kThreads = 256, kWarp = 32;

  // What a thread passes to the others in its warp.
  struct Message {
    uint64_t words[3];
  };

  static Block& Get() {
    static Block* const block = new Block;
    return *block;
  }

  // Has every thread call `work`. The clock moves on by the steps that the slowest one took.
  UNWATCHED void Run(const std::function<void()>& work) {
    work_ = &work;
    IF_THREAD_SANITIZER(host_.sanitizer = __tsan_get_current_fiber(); __tsan_release(&host_));
    for (Stop stop = Stop::kBlock; stop != Stop::kEnd;) {
      backwards_ ^= true;  // To show up any reliance on the order of threads.
      stop = RunTogether(kThreads / kWarp, 0, &Block::RunWarp);
    }
    IF_THREAD_SANITIZER(__tsan_acquire(&work_));
  }

  UNWATCHED void SynchroniseBlock() {
    Synchronise(Stop::kBlock, &Current().turns[0], barriers_[0]);
  }
  UNWATCHED void SynchroniseWarp() {
    Synchronise(Stop::kWarp, &Current().turns[1], barriers_[1 + thread_index.x / kWarp]);
  }

  // Gives a thread the messages of its warp. As on a GPU, this does not order memory.
  UNWATCHED void Exchange(const Message& own, Message* all, int first, int count) {
    const int thread = thread_index.x;
    Message* const sent = messages_[Current().turns[2] ^= true];
    Copy(own, sent[thread]);
    Wait(Stop::kWarp);
    for (int k = 0; k < count; ++k) Copy(sent[thread / kWarp * kWarp + first + k], all[k]);
  }

 private:
  enum class Stop { kWarp, kBlock, kEnd };
  static constexpr size_t kStackBytes = 1 << 18;

  struct Fiber {
    void *place[5], *sanitizer, *stack;
    Stop stop;
    // Waits of each kind take turns with two places, as one thread is a wait ahead of the next.
    bool turns[3];
  };

  UNWATCHED Fiber& Current() { return fibers_[thread_index.x]; }

  UNWATCHED static void Copy(const volatile Message& from, volatile Message& to) {
    for (int k = 0; k < 3; ++k) to.words[k] = from.words[k];
  }

  // Runs `count` warps or threads that start at the same time. All must stop for the same reason.
  UNWATCHED Stop RunTogether(int count, int first, Stop (Block::*run)(int)) {
    const int64_t start = clock;
    int64_t latest = start;
    Stop agreed{};
    for (int k = 0; k < count; ++k) {
      clock = start;
      const Stop stop = (this->*run)(first + (backwards_ ? count - 1 - k : k));
      if (k > 0 && stop != agreed) {
        std::fputs("The threads of a block wait for different things.\n", stderr);
        std::abort();
      }
      agreed = stop, latest = clock > latest ? clock : latest;
    }
    clock = latest;
    return agreed;
  }

  UNWATCHED Stop RunWarp(int warp) {
    Stop stop = Stop::kWarp;
    while (stop == Stop::kWarp) stop = RunTogether(kWarp, warp * kWarp, &Block::RunThread);
    return stop;
  }

  UNWATCHED Stop RunThread(int thread) {
    thread_index.x = thread;
    Fiber& fiber = Current();
    if (!__builtin_setjmp(host_.place)) fiber.stack ? JumpTo(fiber) : Start(fiber);
    return fiber.stop;
  }

  UNWATCHED void Wait(Stop stop) {
    Current().stop = stop;
    if (!__builtin_setjmp(Current().place)) JumpTo(host_);
  }

  UNWATCHED void Synchronise(Stop stop, bool* turn, [[maybe_unused]] int64_t (&barrier)[2]) {
    *turn ^= true;
    IF_THREAD_SANITIZER(__tsan_release(&barrier[*turn]));
    Wait(stop);
    IF_THREAD_SANITIZER(__tsan_acquire(&barrier[*turn]));
  }

  // swapcontext would make a system call for each switch, and blind AddressSanitizer to the stack.
  UNWATCHED static void JumpTo(Fiber& fiber) {
    IF_THREAD_SANITIZER(__tsan_switch_to_fiber(fiber.sanitizer, __tsan_switch_to_fiber_no_sync));
    __builtin_longjmp(fiber.place, 1);
  }

  UNWATCHED static void Start(Fiber& fiber) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fiber.stack = std::malloc(kStackBytes), 0, kStackBytes};
    makecontext(&context, Serve, 0);
    IF_THREAD_SANITIZER(fiber.sanitizer = __tsan_create_fiber(0));
    IF_THREAD_SANITIZER(__tsan_switch_to_fiber(fiber.sanitizer, __tsan_switch_to_fiber_no_sync));
    setcontext(&context);
  }

  UNWATCHED static void Serve() {
    for (Block& block = Get();; block.Wait(Stop::kEnd)) {
      IF_THREAD_SANITIZER(__tsan_acquire(&block.host_));
      (*block.work_)();
      IF_THREAD_SANITIZER(__tsan_release(&block.work_));
    }
  }

  Fiber host_{}, fibers_[kThreads]{};
  const std::function<void()>* work_ = nullptr;
  bool backwards_ = false;
  Message messages_[2][kThreads];
  int64_t barriers_[1 + kThreads / kWarp]
                   [2];  // Of the block and of each warp. Only addresses count.
};

}  // namespace emulation
