#pragma once

#include <cstddef>
#include <cstdint>
#include <kiln/prepared.hpp>
#include <span>
#include <vector>

#include "jit/compile/code.hpp"
#include "jit/run/stop.hpp"

namespace kiln::detail {

/// Code, joined to the arguments of one call: all that differs between calls of one signature. It
/// works in memory that it is given, so that ordinary calls and prepared runs can share it.
class Binding {
 public:
  /// A multiple of `kAlignment`.
  static std::size_t bytes_for(const Code& code) noexcept { return code.offsets.end; }

  /// The code's signature must accept the arguments.
  Binding(const Code& code, std::span<const Argument> arguments, std::byte* memory) noexcept
      : code_(code), arguments_(arguments), memory_(memory), needs_(code.needs) {}

  /// Works out all that follows from dynamic extents. `mismatch` means that something overflows.
  [[nodiscard]] Status measure() noexcept {
    return code_.signature.is_dynamic() ? measure_dynamic() : Status::ok;
  }
  /// Measures, takes the addresses and numbers (from `data`, unless it is null), and checks them.
  /// Only after `ok` may the code run.
  [[nodiscard]] Status bind(const void* const* data = nullptr) noexcept;

  /// Whether an output and an earlier argument share memory in a way that the code cannot bear.
  [[nodiscard]] bool clash(std::size_t argument, std::size_t output) const noexcept;
  /// Those that clash with any output, and so have to be copied.
  [[nodiscard]] std::vector<std::size_t> clashing_inputs() const;
  [[nodiscard]] Reach reach(std::size_t argument) const noexcept { return reaches()[argument]; }
  void attach(std::byte* workspace, const StopFlag& stop) noexcept {
    set(code_.address_count + ir::Launch::kWorkspace, workspace);
    set(code_.address_count + ir::Launch::kStopFlag, &stop);
  }
  /// As `cuda::Entry` wants the arguments: with the flag for a bad index, and numbers by value.
  void attach_device(std::uint64_t workspace, std::uint64_t flag) noexcept;

  [[nodiscard]] const std::int64_t* stage_arguments() const noexcept { return words(); }
  [[nodiscard]] std::int64_t value(const ir::Quantity& quantity) const noexcept {
    return quantity.value(formulas());
  }
  [[nodiscard]] const Needs& needs() const noexcept { return needs_; }

  /// The cause of `number_out_of_range`.
  [[nodiscard]] ir::Error number_error() const;

 private:
  template <class T>
  [[nodiscard]] T* table(std::size_t offset) const noexcept {
    return reinterpret_cast<T*>(memory_ + offset);
  }
  [[nodiscard]] std::int64_t* words() const noexcept { return table<std::int64_t>(0); }
  [[nodiscard]] std::span<std::int64_t> formulas() const noexcept {
    return {words() + code_.address_count + ir::Launch::kFirstFormula,
            code_.launch.formulas.size()};
  }
  [[nodiscard]] std::span<ir::Number> numbers() const noexcept {
    return {table<ir::Number>(code_.offsets.numbers), code_.number_count};
  }
  [[nodiscard]] std::span<const std::int64_t> extents() const noexcept {
    return {table<std::int64_t>(code_.offsets.extents), table<std::int64_t>(code_.offsets.reaches)};
  }
  [[nodiscard]] const Reach* reaches() const noexcept {
    return code_.signature.is_dynamic() ? table<Reach>(code_.offsets.reaches)
                                        : code_.reaches.data();
  }
  [[nodiscard]] std::size_t place(std::size_t argument) const noexcept {
    return code_.places[argument];
  }
  void set(std::size_t place, const void* address) noexcept {
    words()[place] = reinterpret_cast<std::intptr_t>(address);
  }

  [[nodiscard]] Status measure_dynamic() noexcept;
  [[nodiscard]] bool take_number(std::size_t at, const void* const* data) noexcept;
  [[nodiscard]] bool run_host_program() noexcept;

  const Code& code_;
  std::span<const Argument> arguments_;
  std::byte* memory_;
  Needs needs_;
};

}  // namespace kiln::detail
