#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <thread>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

bool has_x86_target() { return why_unusable(Target::avx2).empty(); }

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Fork, ParentAndChildCompileAndRunInParallelWhateverOtherThreadsWereDoing) {
  KILN_SKIP_IF_EMULATED();
  const Kernel softmax = compile("softmax(x)", {.threads = 3});
  ASSERT_TRUE(run_long_softmax(softmax));
  std::atomic<bool> done = false;
  std::thread running([&] {
    const std::vector<float> x = random_floats(200 * 1000);
    std::vector<float> y(x.size());
    while (!done) softmax(View(x.data(), {200, 1000}), View(y.data(), {200, 1000}));
    EXPECT_TRUE(is_softmax(y.data(), x.data(), 200, 1000, 1000));
  });
  // A sanitizer's allocator may itself be caught locked by a fork.
  std::thread compiling([&] {
    while (!done && !is_sanitized()) EXPECT_TRUE(run_long_softmax(compile("softmax(x)"), 2));
  });
  for (int round = 1; round <= 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(120);  // Turns a deadlock into a failure.
      const bool right = run_long_softmax(softmax) && run_long_softmax(softmax, 2000 + round);
      _exit(right && threads_in_process() == 3 ? 0 : 1);
    }
    EXPECT_TRUE(run_long_softmax(softmax, 500 + round));
    EXPECT_EQ(status_of(child), 0);
  }
  done = true;
  running.join();
  compiling.join();
  EXPECT_TRUE(run_long_softmax(softmax));
}

TEST(Fork, AChildExitsWithoutWaitingForItsParentsWorkers) {
  KILN_SKIP_IF_EMULATED();
  if (is_sanitized()) GTEST_SKIP() << "the leak checker looks for the parent's threads";
  ASSERT_TRUE(run_long_softmax(compile("softmax(x)", {.threads = 3})));
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    std::exit(0);
  }
  EXPECT_EQ(status_of(child), 0);
}

/// Calls a kernel after the library's own statics are gone, if the process asked for that.
const Kernel* last_words = nullptr;
[[gnu::destructor]] void call_at_the_very_end() {
  if (last_words != nullptr && !run_long_softmax(*last_words, 1500)) _exit(3);
}

TEST(Exit, IsCleanWithALivePoolAndCallsStillComing) {
  KILN_SKIP_IF_EMULATED();
  in_fresh_process([] {
    last_words = new Kernel(compile("softmax(x)", {.threads = 3}));
    EXPECT_TRUE(run_long_softmax(*last_words, 4000));
    EXPECT_GE(threads_in_process(), 3);
    std::thread([] {
      while (run_long_softmax(*last_words)) {
      }
      _exit(2);
    }).detach();
  });
}

TEST(Dlclose, UnloadsTheLibraryAndEndsItsThreads) {
  KILN_SKIP_IF_EMULATED();
  for (int round = 0; round < 3; ++round) {
    void* plugin = dlopen(KILN_TEST_PLUGIN, RTLD_NOW);
    ASSERT_NE(plugin, nullptr) << dlerror();
    const auto sum = reinterpret_cast<float (*)()>(dlsym(plugin, "kiln_plugin_sum"));
    std::thread([&] { EXPECT_EQ(sum(), 1e6F); }).join();
    EXPECT_EQ(sum(), 1e6F);
    const int threads = threads_in_process();
    ASSERT_EQ(dlclose(plugin), 0);
    EXPECT_EQ(dlopen(KILN_TEST_PLUGIN, RTLD_NOW | RTLD_NOLOAD), nullptr);
    // A thread that has been joined may be counted for a moment longer.
    for (int look = 0; look < 5000 && threads_in_process() > threads - 2; ++look) usleep(1000);
    EXPECT_LE(threads_in_process(), threads - 2);
  }
}

TEST(ExecutableMemory, GeneratedCodeRunsUnderMdwe) {
  KILN_SKIP_IF_EMULATED();
  // From Linux 6.3's <linux/prctl.h>.
  constexpr int kSetMdwe = 65;
  constexpr int kGetMdwe = 66;
  constexpr unsigned long kRefuseExecGain = 1;
  if (prctl(kGetMdwe, 0UL, 0UL, 0UL, 0UL) < 0) GTEST_SKIP() << "the system has no PR_SET_MDWE";
  if (!has_x86_target()) GTEST_SKIP() << why_unusable(Target::avx2);
  in_fresh_process([] {
    ASSERT_EQ(prctl(kSetMdwe, kRefuseExecGain, 0UL, 0UL, 0UL), 0);
    EXPECT_TRUE(run_long_softmax(compile("softmax(x)", {.target = Target::avx2})));
  });
}

/// Makes every request for executable pages fail, as a strict sandbox does.
bool deny_executable_memory() {
  std::array<sock_filter, 7> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program = {filter.size(), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(ExecutableMemory, WhereItIsDeniedTheFallbackRunsAndTheReasonIsGiven) {
  KILN_SKIP_IF_EMULATED();
  in_fresh_process([] {
    unsetenv("KILN_TARGET");
    ASSERT_TRUE(deny_executable_memory());
    const Kernel softmax = compile("softmax(x)");
    EXPECT_EQ(softmax.options().target, Target::fallback);
    EXPECT_TRUE(run_long_softmax(softmax));
    const std::string why = why_unusable(Target::avx2);
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
      EXPECT_NE(why.find("executable memory"), std::string::npos) << why;
    }
#endif
    EXPECT_TRUE(refuses([] { (void)run_long_softmax(compile("x", {.target = Target::avx2})); },
                        Error::Kind::target, why));
  });
}

TEST(Environment, ChoosesTheTargetAndNamesCodeForPerf) {
  KILN_SKIP_IF_EMULATED();
  in_fresh_process([] {
    setenv("KILN_TARGET", "fallback", 1);
    EXPECT_EQ(compile("x").options().target, Target::fallback);
    setenv("KILN_TARGET", "sse", 1);
    EXPECT_TRUE(refuses([] { compile("x"); }, Error::Kind::value, "KILN_TARGET: unknown target"));
    if (!has_x86_target()) return;

    setenv("KILN_PERF_MAP", "1", 1);
    EXPECT_TRUE(run_long_softmax(compile("y = x\nsoftmax(y)", {.target = Target::avx2})));
    const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
    std::string line;
    std::getline(std::ifstream(path), line);
    unlink(path.c_str());
    EXPECT_NE(line.find("y = x softmax(y) x=f32:200x1000"), std::string::npos) << line;
  });
}

}  // namespace
}  // namespace kiln::jit_test
