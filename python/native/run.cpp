#include "run.hpp"

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <system_error>
#include <tuple>

#include "gil.hpp"

namespace kiln::python {
namespace {

namespace nb = nanobind;

/// A call that should take longer gets a thread of its own, so that Ctrl-C can stop it. Starting
/// one costs about a hundredth of this, and an estimate may be far too low.
constexpr std::chrono::milliseconds kLongCall{5};
/// A call on another thread has to do without PyTorch's workers, so it must be longer to pay.
constexpr std::chrono::milliseconds kLongCallOnHostThreads{100};
constexpr std::chrono::milliseconds kBetweenPolls{20};

bool runs_signal_handlers() {
  const nb::module_ threading = nb::module_::import_("threading");
  return threading.attr("get_ident")().equal(threading.attr("main_thread")().attr("ident"));
}

class HostThreadsInUse {
 public:
  explicit HostThreadsInUse(detail::HostThreads threads) {
    if (threads.count > 0) before_ = detail::use_host_threads(threads);
  }
  HostThreadsInUse(const HostThreadsInUse&) = delete;
  HostThreadsInUse& operator=(const HostThreadsInUse&) = delete;
  ~HostThreadsInUse() {
    if (before_) detail::use_host_threads(*before_);
  }

 private:
  std::optional<detail::HostThreads> before_;
};

/// A call on a thread of its own, which is stopped if it is left before its end.
class BackgroundCall {
 public:
  BackgroundCall(const Kernel& kernel, std::span<const Argument> arguments, int threads)
      : outcome_(std::make_unique<std::future<void>>()) {
    const auto call = [this, &kernel, arguments, threads] {
      const HostThreadsInUse limit({.count = threads});
      kernel.call(arguments, stop_);
    };
    try {
      *outcome_ = std::async(std::launch::async, call);
    } catch (const std::system_error&) {  // No thread can be started, so `finish` does the work.
      *outcome_ = std::async(std::launch::deferred, call);
    }
  }
  BackgroundCall(const BackgroundCall&) = delete;
  BackgroundCall& operator=(const BackgroundCall&) = delete;
  ~BackgroundCall() {
    if (was_forked()) std::ignore = outcome_.release();  // There is no thread to wait for.
    stop_ = true;
    const GilReleased released;
    outcome_.reset();
  }

  /// Waits a moment for the end of the call, and throws what it threw.
  bool finish() {
    if (was_forked()) {
      throw Error(Error::Kind::stopped, "a signal handler forked: the call goes on in the parent");
    }
    const GilReleased released;
    if (outcome_->wait_for(kBetweenPolls) == std::future_status::timeout) return false;
    outcome_->get();
    return true;
  }

 private:
  [[nodiscard]] bool was_forked() const { return getpid() != process_; }

  std::atomic<bool> stop_ = false;
  pid_t process_ = getpid();
  std::unique_ptr<std::future<void>> outcome_;
};

}  // namespace

void run(const Kernel& kernel, std::span<const Argument> arguments, detail::HostThreads threads) {
  const HostThreadsInUse in_use(threads);
  if (kernel.call_if_brief(arguments)) return;
  {
    const GilReleased released;
    if (kernel.estimate(arguments) < (threads.count > 0 ? kLongCallOnHostThreads : kLongCall))
      return kernel.call(arguments);
  }
  if (!runs_signal_handlers()) {
    const GilReleased released;
    return kernel.call(arguments);
  }
  // Python runs handlers only on its main thread, so that one has to be free for them.
  BackgroundCall call(kernel, arguments, threads.count);
  while (!call.finish()) {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
}

}  // namespace kiln::python
