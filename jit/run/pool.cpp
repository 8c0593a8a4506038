#include "jit/run/pool.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <csignal>
#include <kiln/process.hpp>
#include <span>
#include <utility>

#include "jit/os/bell.hpp"
#include "jit/os/float_state.hpp"
#include "jit/os/locks.hpp"
#include "jit/os/scheduling.hpp"

namespace kiln::detail {
namespace {

int run_alone(const Work& work) {
  if (work.tasks == 0) return 0;
  return work.executable.run(work.stage, work.arguments, 0, work.tasks, work.scratch);
}

/// Work that several threads share. Each has a seat, with a range of tasks that is the same from
/// one call to the next, so that it finds their data in its own cache. When that is done it helps
/// with the others' ranges.
class Job {
 public:
  Job(const Work& work, int seats) : work_(work), seats_(seats) {
    constexpr std::int64_t kLeastClaimNanoseconds = 1000;
    const std::int64_t task_nanoseconds = std::max<std::int64_t>(work.nanoseconds / work.tasks, 1);
    least_claim_ = std::max<std::int64_t>(kLeastClaimNanoseconds / task_nanoseconds, 1);
    for (int seat = 0; seat < seats; ++seat) {
      ranges_[seat] = {share_start(work.tasks, seat, seats),
                       share_start(work.tasks, seat + 1, seats)};
    }
  }

  int run(int seat) {
    std::byte* scratch = work_.scratch + seat * work_.scratch_spacing;
    int failed = 0;
    for (int step = 0; step < seats_ && (failed & ir::kStopped) == 0; ++step) {
      failed |= drain(ranges_[(seat + step) % seats_], scratch);
    }
    return failed;
  }

 private:
  struct alignas(64) Range {
    std::int64_t next;
    std::int64_t end;
  };

  /// Claims shrink with what is left, so that there are few and all threads finish together.
  int drain(Range& range, std::byte* scratch) const {
    const std::atomic_ref next(range.next);
    int failed = 0;
    std::int64_t first = next.load(std::memory_order_relaxed);
    while (first < range.end && (failed & ir::kStopped) == 0) {
      const std::int64_t left = range.end - first;
      const std::int64_t end = first + std::min(std::max(left / 3, least_claim_), left);
      if (next.compare_exchange_weak(first, end, std::memory_order_relaxed)) {
        failed |= work_.executable.run(work_.stage, work_.arguments, first, end, scratch);
        first = next.load(std::memory_order_relaxed);
      }
    }
    return failed;
  }

  Work work_;
  int seats_;
  std::int64_t least_claim_;
  std::array<Range, kMaxThreads> ranges_;  // Only the first `seats_` are set.
};

/// A thread that serves one caller at a time: `reserve`, `offer`, `release`.
class alignas(64) Worker {
 public:
  bool start() {
    state_ = State::free;
    stopping_ = false;
    offered_.reset();
    finished_.reset();

    // The host's signals belong to its own threads. Faults and profiling stay where they arise.
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF}) {
      sigdelset(&blocked, signal);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const auto entry = [](void* self) -> void* {
      static_cast<Worker*>(self)->serve();
      return nullptr;
    };
    const bool started = pthread_create(&thread_, nullptr, entry, this) == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (started) pthread_setname_np(thread_, "kiln");
    return started;
  }

  void stop() {
    stopping_ = true;
    offered_.ring();
    pthread_join(thread_, nullptr);
  }

  void confine_to(const CpuSet& cpus) const { cpus.impose_on(thread_); }

  [[nodiscard]] bool is_asleep() const { return offered_.has_sleeper(); }

  bool reserve() { return change(State::free, State::reserved); }

  void offer(Job& job, int seat) {
    job_ = &job;
    seat_ = seat;
    state_ = State::offered;
    offered_.ring();
  }

  /// Takes the offer back or, if it was accepted, waits for the result.
  int release() {
    if (change(State::offered, State::free)) return 0;
    finished_.wait([this] { return state_ == State::finished; });
    const int failed = failed_;
    state_.store(State::free, std::memory_order_release);
    return failed;
  }

 private:
  enum class State : std::uint8_t { free, reserved, offered, working, finished };

  bool change(State from, State to) {
    return state_.load(std::memory_order_relaxed) == from &&
           state_.compare_exchange_strong(from, to);
  }

  void serve() {
    const DefaultFloatEnvironment float_environment;
    adopt_priority_of_process();
    while (!stopping_) {
      offered_.wait([this] { return state_ == State::offered || stopping_; });
      if (!change(State::offered, State::working)) continue;
      failed_ = job_->run(seat_);
      state_ = State::finished;
      finished_.ring();
    }
  }

  std::atomic<State> state_ = State::free;
  std::atomic<bool> stopping_ = false;
  int seat_ = 0;
  int failed_ = 0;
  Job* job_ = nullptr;
  Bell offered_;
  Bell finished_;
  pthread_t thread_{};
};

/// The workers that all callers share. It has no destructor, so calls are safe during exit.
class Pool {
 public:
  int run(const Work& work, int threads) {
    const Clock::time_point now = Clock::now();
    std::array<Worker*, kMaxThreads> places;
    const auto helpers = recruit(std::span(places).first(threads - 1), threads_to_wake(work, now));

    int failed = 0;
    if (helpers.empty()) {
      failed = run_alone(work);
    } else {
      follow_affinity(work, now);
      Job job(work, static_cast<int>(helpers.size()) + 1);
      int seat = 0;
      for (Worker* helper : helpers) helper->offer(job, ++seat);
      failed = job.run(0);
      for (Worker* helper : helpers) failed |= helper->release();
    }
    last_finish_.store(Clock::now().time_since_epoch().count(), std::memory_order_relaxed);
    return failed;
  }

  /// Ends the threads, whose code is about to go. Later calls run on their callers alone.
  void close() {
    const auto lock = hold(Lock::pool);
    closed_ = true;
    for (Worker& worker : std::span(workers_).first(started_.exchange(0))) worker.stop();
  }

  /// A child of `fork` has none of its parent's threads.
  void forget_workers() { started_ = 0; }

 private:
  /// Waking a thread costs the caller some microseconds, and the thread arrives some tens later.
  /// That pays for long work, or if stages follow each other so closely that it will stay awake.
  [[nodiscard]] std::int64_t threads_to_wake(const Work& work, Clock::time_point now) const {
    constexpr std::int64_t kLeastNanosecondsEach = 30'000;
    const Clock::duration last(last_finish_.load(std::memory_order_relaxed));
    if (now.time_since_epoch() - last < Bell::kSpinTime / 2) return kMaxThreads;
    return work.nanoseconds / kLeastNanosecondsEach - 1;
  }

  /// Fills as many of `places` as it can, in the same order on every call.
  std::span<Worker*> recruit(std::span<Worker*> places, std::int64_t may_wake) {
    if (may_wake > 0) grow(std::min(places.size(), static_cast<std::size_t>(may_wake)));
    std::size_t filled = 0;
    for (Worker& worker : std::span(workers_).first(started_)) {
      if (worker.is_asleep() && may_wake-- <= 0) continue;
      if (worker.reserve()) places[filled++] = &worker;
      if (filled == places.size()) break;
    }
    return places.first(filled);
  }

  void grow(std::size_t wanted) {
    if (started_ >= wanted) return;
    const auto lock = hold(Lock::pool);
    const std::size_t before = started_;
    while (!closed_ && started_ < wanted && workers_[started_].start()) ++started_;
    if (started_ > before) confine_workers(CpuSet::for_workers());
  }

  /// Affinity may change at any time, and asking costs a microsecond, so it is asked now and then.
  void follow_affinity(const Work& work, Clock::time_point now) {
    constexpr std::chrono::nanoseconds kInterval = std::chrono::milliseconds(1);
    const Clock::duration last(last_affinity_check_.load(std::memory_order_relaxed));
    if (work.nanoseconds < (kInterval - (now.time_since_epoch() - last)).count()) return;
    last_affinity_check_.store(now.time_since_epoch().count(), std::memory_order_relaxed);
    const CpuSet cpus = CpuSet::for_workers();
    if (cpus.hash() == affinity_hash_.load(std::memory_order_relaxed)) return;
    const auto lock = hold(Lock::pool);
    confine_workers(cpus);
  }

  /// Under the lock.
  void confine_workers(const CpuSet& cpus) {
    for (const Worker& worker : std::span(workers_).first(started_)) worker.confine_to(cpus);
    affinity_hash_.store(cpus.hash(), std::memory_order_relaxed);
  }

  std::array<Worker, kMaxThreads - 1> workers_;
  std::atomic<std::size_t> started_ = 0;
  bool closed_ = false;
  alignas(64) std::atomic<Clock::rep> last_finish_ = 0;
  std::atomic<Clock::rep> last_affinity_check_ = 0;
  std::atomic<std::size_t> affinity_hash_ = 0;
};

constinit Pool pool;
constinit thread_local HostThreads host_threads;

/// The whole team is asked, even for a few seats, since OpenMP ends the threads that a team lacks.
int run_on_host_threads(const Work& work, int seats, HostThreads host) {
  struct Meeting {
    Job job;
    int seats;
    std::atomic<int> arrived = 0;
    std::atomic<int> failed = 0;
  } meeting{Job(work, seats), seats};
  const auto attend = [](void* data) {
    const DefaultFloatControl float_control;
    auto& own = *static_cast<Meeting*>(data);
    if (const int seat = own.arrived++; seat < own.seats) own.failed |= own.job.run(seat);
  };
  host.run(attend, &meeting, host.count);
  return meeting.failed;
}

/// Ties the pool to `fork`, to exit and to `dlclose`.
const struct Lifetime {
  Lifetime() {
    pthread_atfork(nullptr, nullptr, [] { pool.forget_workers(); });
  }
  ~Lifetime() { pool.close(); }
} lifetime;

}  // namespace

int run_in_parallel(const Work& work, int threads) noexcept {
  const HostThreads host = host_threads;
  if (host.count > 0) threads = std::min(threads, host.count);
  threads = useful_threads(work.tasks, work.nanoseconds, threads);
  if (threads == 1) return run_alone(work);
  return host.run != nullptr ? run_on_host_threads(work, threads, host) : pool.run(work, threads);
}

HostThreads use_host_threads(HostThreads threads) noexcept {
  return std::exchange(host_threads, threads);
}

}  // namespace kiln::detail
