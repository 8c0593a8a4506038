#include "jit/run/pool.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <locale>
#include <thread>

#include "jit/os/cpu_quota.hpp"
#include "jit/os/scheduling.hpp"
#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

using detail::run_in_parallel;
constexpr std::int64_t kLong = 1'000'000'000;

/// A stage whose tasks are a function of the test's.
class Tasks : public ir::Executable {
 public:
  using Function = std::function<int(std::int64_t task, std::byte* scratch)>;
  explicit Tasks(Function function) : function_(std::move(function)) {}

  int run(std::size_t /*stage*/, const std::int64_t* /*arguments*/, std::int64_t first,
          std::int64_t end, std::byte* scratch) const noexcept override {
    int failed = 0;
    for (; first < end; ++first) failed |= function_(first, scratch);
    return failed;
  }
  [[nodiscard]] std::size_t frame_bytes() const noexcept override { return 0; }
  [[nodiscard]] std::size_t footprint_bytes() const noexcept override { return 0; }

 private:
  Function function_;
};

/// Runs one task on each of `threads`, none of which ends before all have begun.
void run_together(int threads, const std::function<void(std::int64_t task, int seat)>& each) {
  std::atomic<int> begun = 0;
  std::vector<std::byte> scratch(threads);
  const Tasks tasks([&](std::int64_t task, std::byte* own) {
    each(task, static_cast<int>(own - scratch.data()));
    for (++begun; begun < threads;) std::this_thread::yield();
    return 0;
  });
  run_in_parallel({tasks, 0, nullptr, threads, kLong, scratch.data(), 1}, threads);
}

TEST(Pool, GoesParallelOnlyWhereItPays) {
  EXPECT_EQ(detail::useful_threads(1000, 2000, 8), 1);
  EXPECT_EQ(detail::useful_threads(3, kLong, 8), 3);
  EXPECT_EQ(detail::useful_threads(0, kLong, 8), 1);
  EXPECT_EQ(detail::useful_threads(1000, kLong, 8), 8);
  EXPECT_EQ(detail::useful_threads(kLong, kLong, 100'000), detail::kMaxThreads);
}

TEST(Pool, EachThreadGetsTheSameShareAndScratchOnEveryCall) {
  std::vector<std::thread::id> owners(5);
  run_together(5, [&](std::int64_t task, int) { owners[task] = std::this_thread::get_id(); });
  EXPECT_EQ(owners[0], std::this_thread::get_id());
  run_together(5, [&](std::int64_t task, int seat) {
    EXPECT_EQ(seat, task);
    EXPECT_EQ(owners[task], std::this_thread::get_id());
  });
}

TEST(Pool, CallersThatShareItRunEachTaskOnce) {
  const auto call_often = [](int threads) {
    for (int round = 0; round < 300; ++round) {
      std::vector<int> runs(threads + round);
      const int failing = round % 3 == 0 ? round : -1;
      std::vector<std::byte> scratch(threads);
      const Tasks tasks([&](std::int64_t task, std::byte* own) {
        *own = std::byte{1};
        ++runs[task];
        if (task % 64 == 0) std::this_thread::yield();
        return task == failing ? 1 : 0;
      });
      const auto count = static_cast<std::int64_t>(runs.size());
      ASSERT_EQ(
          run_in_parallel({tasks, 0, nullptr, count, count * 1900, scratch.data(), 1}, threads),
          failing >= 0 ? 1 : 0);
      ASSERT_EQ(std::count(runs.begin(), runs.end(), 1), count);
    }
  };
  std::thread first(call_often, 2);
  std::thread second(call_often, 4);
  call_often(9);
  first.join();
  second.join();
}

TEST(Pool, IdleWorkersSleepAndLeaveSignalsToTheHost) {
  KILN_SKIP_IF_EMULATED();
  pid_t worker = 0;
  run_together(2, [&](std::int64_t task, int) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGINT), task);
    if (task == 1) worker = gettid();
  });
  const auto status = [&] {
    std::ifstream file("/proc/self/task/" + std::to_string(worker) + "/status");
    std::string kept;
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("State") || line.starts_with("voluntary")) kept += line;
    }
    return kept;
  };
  // A worker that spun or polled would never be found asleep twice with no switch in between.
  bool settled = false;
  for (int look = 0; look < 200 && !settled; ++look) {
    const std::string before = status();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    settled = before.find("sleeping") != std::string::npos && status() == before;
  }
  EXPECT_TRUE(settled);
}

TEST(Pool, TheCallerDoesTheWorkIfNoThreadCanStart) {
  KILN_SKIP_IF_EMULATED();
  in_fresh_process([] {
    const Kernel softmax = compile("softmax(x)", {.threads = 3});
    const int threads = threads_in_process();
    probe().deny_threads = true;
    EXPECT_TRUE(run_long_softmax(softmax, 4000));
    EXPECT_GT(probe().thread_starts, 0);
    EXPECT_EQ(threads_in_process(), threads);

    probe() = {};
    EXPECT_TRUE(run_long_softmax(softmax, 4000));
    EXPECT_EQ(probe().thread_starts, 2);
  });
}

TEST(Pool, WorkersFollowTheProcessAndNotTheCallerThatStartedThem) {
  KILN_SKIP_IF_EMULATED();
  const int all = detail::CpuSet::of_this_thread().count();
  if (all < 2) GTEST_SKIP() << "this needs two CPUs";
  in_fresh_process([all] {
    const auto pin = [] {
      cpu_set_t one{};
      CPU_SET(sched_getcpu(), &one);
      ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    };
    const auto expect_workers_on = [policy = sched_getscheduler(0),
                                    niceness = getpriority(PRIO_PROCESS, 0)](int cpus) {
      run_together(3, [&](std::int64_t, int seat) {
        if (seat == 0) return;
        EXPECT_EQ(detail::CpuSet::of_this_thread().count(), cpus);
        EXPECT_EQ(sched_getscheduler(0), policy);
        EXPECT_EQ(getpriority(PRIO_PROCESS, 0), niceness);
      });
    };
    std::thread([&] {
      pin();
      const sched_param none{};
      sched_setscheduler(0, SCHED_BATCH, &none);
      if (setpriority(PRIO_PROCESS, 0, -1) == 0) setpriority(PRIO_PROCESS, 0, 19);  // If it may.
      expect_workers_on(all);
    }).join();

    const detail::CpuSet before = detail::CpuSet::of_this_thread();
    pin();
    expect_workers_on(1);
    before.impose_on(pthread_self());
    expect_workers_on(all);
  });
}

TEST(DefaultThreads, FollowTheEnvironmentAndThenAffinity) {
  KILN_SKIP_IF_EMULATED();
  in_fresh_process([] {
    unsetenv("KILN_THREADS");
    cpu_set_t cpus;
    ASSERT_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
    EXPECT_EQ(default_threads(), std::min(CPU_COUNT(&cpus), detail::cpu_quota().value_or(9999)));
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    ASSERT_EQ(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
    EXPECT_EQ(compile("x").options().threads, 1);

    setenv("KILN_THREADS", "7", 1);
    EXPECT_EQ(compile("x").options().threads, 7);
    EXPECT_EQ(compile("x", {.threads = 2}).options().threads, 2);
    for (const char* bad : {"0", "two", "3x", "99999999999"}) {
      setenv("KILN_THREADS", bad, 1);
      EXPECT_TRUE(refuses([] { compile("x"); }, Error::Kind::value, "KILN_THREADS"));
    }
  });
}

TEST(DefaultThreads, FollowTheTightestCgroupQuota) {
  using Files = std::vector<std::pair<std::string, std::string>>;
  const auto quota = [](const std::string& groups, Files files) {
    const std::string root = testing::TempDir() + "kiln-cgroup-" + std::to_string(getpid());
    files.emplace_back("../../../proc/self/cgroup", groups);
    for (const auto& [name, text] : files) {
      const auto path = std::filesystem::path(root + "/sys/fs/cgroup/" + name).lexically_normal();
      std::filesystem::create_directories(path.parent_path());
      std::ofstream(path) << text << '\n';
    }
    const int found = detail::cpu_quota(root).value_or(0);
    std::filesystem::remove_all(root);
    return found;
  };
  EXPECT_EQ(quota("0::/", {{"cpu.max", "max 100000"}}), 0);
  EXPECT_EQ(quota("0::/", {{"cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota("0::/a/b:c", {{"a/b:c/cpu.max", "800000 100000"}, {"a/cpu.max", "200 100"}}), 2);
  EXPECT_EQ(quota("0::/a/b", {{"a/b/cpu.max", "1000 100000"}, {"a/cpu.max", "max 100"}}), 1);
  const Files version_1 = {{"cpu/cpu.cfs_quota_us", "400000"}, {"cpu/cpu.cfs_period_us", "100000"}};
  EXPECT_EQ(quota("5:cpuset:/\n4:cpuacct,cpu:/docker/unseen", version_1), 4);
  EXPECT_EQ(quota("5:cpuset:/", version_1), 0);
  EXPECT_EQ(quota("4:cpu:/", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100"}}),
            0);

  struct French : std::numpunct<char> {
    [[nodiscard]] char do_thousands_sep() const override { return ' '; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };
  const std::locale before = std::locale::global({std::locale::classic(), new French});
  EXPECT_EQ(quota("0::/", {{"cpu.max", "250000 100000"}}), 3);
  std::locale::global(before);
}

}  // namespace
}  // namespace kiln::jit_test
