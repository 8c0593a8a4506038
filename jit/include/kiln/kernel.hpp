#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <kiln/prepared.hpp>
#include <kiln/types.hpp>
#include <kiln/view.hpp>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

namespace detail {
struct KernelState;
}  // namespace detail

/// The forms that a kernel passes through on its way to machine code.
enum class Level : std::uint8_t { graph, plan, program, assembly, llvm, ptx };

/// A function of arrays. It compiles on the first call with each signature (the arguments' types,
/// shapes and strides). Copies share their compiled code, and many threads may call one at once.
class KILN_API Kernel {
 public:
  /// Kernels come from `compile` and `jit`.
  explicit Kernel(std::shared_ptr<detail::KernelState> state) noexcept : state_(std::move(state)) {}
  // There is no move, so that no kernel is ever left empty.
  Kernel(const Kernel&) = default;
  Kernel& operator=(const Kernel&) = default;
  ~Kernel() = default;

  /// Takes the inputs, as `View`s or numbers, and then a `View` for each result.
  template <std::convertible_to<Argument>... Arguments>
  void operator()(const Arguments&... arguments) const {
    call(std::array<Argument, sizeof...(Arguments)>{Argument(arguments)...});
  }

  /// The same, for a number of arguments that is known only at run time. Outputs may overlap
  /// inputs in any way. A call that throws has written nothing, unless an index was out of range.
  /// On a device's arrays it is queued on their stream, and waits only to report a bad index.
  void call(std::span<const Argument> arguments) const;

  /// The same, but soon after `stop` is set, by any thread or a signal handler, it throws an
  /// `Error` of kind `stopped` and leaves the outputs unspecified. Compiling is not cut short,
  /// nor is a kernel that a GPU has been given.
  void call(std::span<const Argument> arguments, const std::atomic<bool>& stop) const;

  /// Compiles and checks as `call` does, runs nothing, and gives a rough time for one thread.
  [[nodiscard]] std::chrono::nanoseconds estimate(std::span<const Argument> arguments) const;

  /// As `call`, if that needs no compiling and should take only microseconds. Otherwise it does
  /// nothing and returns false, so that a binding can release its interpreter's lock and `call`.
  [[nodiscard]] bool call_if_brief(std::span<const Argument> arguments) const;

  /// Each result's type, shape and best packed layout, without data: see `View::with_data`.
  /// It traces the kernel once for each signature of the inputs, and compiles nothing.
  [[nodiscard]] std::vector<View> results(std::span<const Argument> inputs) const;

  /// Compiles now, for one signature. The arguments need no data. If they end after the inputs,
  /// the outputs are laid out as `results` says.
  [[nodiscard]] Prepared prepare(std::span<const Argument> arguments) const;

  /// The kernel at `level`, as text for people; the arguments are as for `prepare`. The target
  /// need not be one that this process can run, and `automatic` stands for the kernel's own.
  [[nodiscard]] std::string dump(std::span<const Argument> arguments, Level level = Level::assembly,
                                 Target target = Target::automatic) const;

  /// In the order in which a call takes them.
  [[nodiscard]] std::span<const std::string> input_names() const noexcept;
  /// With the defaults filled in: the target is not `automatic`, and `threads` is at least 1.
  [[nodiscard]] Options options() const noexcept;

 private:
  std::shared_ptr<detail::KernelState> state_;
};

/// Parses a kernel's text, such as "gelu(x + b)". Errors that depend on the arguments, and a
/// target that this process cannot run, are reported by the first call.
KILN_API Kernel compile(std::string_view text, const Options& options = {});

}  // namespace kiln
