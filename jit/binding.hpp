#pragma once

#include <cstddef>
#include <cstdint>
#include <kiln/prepared.hpp>
#include <span>

#include "jit/arena.hpp"
#include "jit/driver.hpp"

namespace kiln::detail {

/// Code, joined to the arguments of one call: all that differs between calls of one signature. It
/// works in memory that it is given, so that ordinary calls and prepared runs can share it.
class Binding {
 public:
  /// A multiple of `kAlignment`.
  static std::size_t bytes_for(const Code& code) noexcept { return Offsets(code).end; }

  /// The code's signature must accept the arguments.
  Binding(const Code& code, std::span<const Argument> arguments, std::byte* memory) noexcept
      : code_(code), arguments_(arguments), memory_(memory), offsets_(code) {}

  /// Works out all that follows from dynamic extents. `mismatch` means that something overflows.
  [[nodiscard]] Status measure() noexcept {
    return code_.signature.is_dynamic() ? measure_dynamic() : Status::ok;
  }
  /// Measures, takes the addresses and numbers (from `data`, unless it is null), and checks them.
  /// Only after `ok` may the code run, or after `overlap` once the clashes are mended.
  [[nodiscard]] Status bind(const void* const* data = nullptr) noexcept;

  /// Whether an output and an earlier argument share memory in a way that the code cannot bear.
  [[nodiscard]] bool clash(std::size_t argument, std::size_t output) const noexcept;
  [[nodiscard]] Reach reach(std::size_t argument) const noexcept { return reaches()[argument]; }
  void move_input(std::size_t input, const std::byte* data) noexcept { set(place(input), data); }
  void set_workspace(std::byte* workspace) noexcept { set(code_.address_count, workspace); }

  [[nodiscard]] const std::int64_t* stage_arguments() const noexcept { return words(); }
  [[nodiscard]] std::int64_t value(const ir::Quantity& quantity) const noexcept {
    return quantity.value(formulas());
  }
  [[nodiscard]] std::size_t workspace_bytes() const noexcept {
    return aligned(value(code_.launch.workspace_bytes));
  }
  /// What each thread needs: the target's frame, and above it the plan's scratch.
  [[nodiscard]] std::size_t thread_bytes() const noexcept {
    return code_.frame_bytes + aligned(value(code_.launch.scratch_bytes));
  }
  /// The workspace, followed by each thread's memory; `SIZE_MAX` if that overflows.
  [[nodiscard]] std::size_t working_bytes(std::size_t threads) const noexcept {
    std::size_t bytes = 0;
    if (__builtin_mul_overflow(thread_bytes(), threads, &bytes)) return SIZE_MAX;
    return __builtin_add_overflow(bytes, workspace_bytes(), &bytes) ? SIZE_MAX : bytes;
  }

  /// The cause of `number_out_of_range`.
  [[nodiscard]] ir::Error number_error() const;

 private:
  /// Where each table starts in the memory, after the stage's arguments.
  struct Offsets {
    explicit Offsets(const Code& code) noexcept {
      const std::size_t dynamic = code.signature.is_dynamic() ? 1 : 0;
      host = (code.address_count + 1 + code.launch.formulas.size()) * sizeof(std::int64_t);
      numbers = host + code.trace->traced.host.word_count() * sizeof(std::uint64_t);
      extents = numbers + code.number_count * sizeof(ir::Number);
      reaches = extents + dynamic * sizeof(Extents);
      strides = reaches + dynamic * code.places.size() * sizeof(Reach);
      end = aligned(strides + dynamic * code.address_count * sizeof(ir::Strides));
    }
    std::size_t host, numbers, extents, reaches, strides, end;
  };

  template <class T>
  [[nodiscard]] T* table(std::size_t offset) const noexcept {
    return reinterpret_cast<T*>(memory_ + offset);
  }
  [[nodiscard]] std::int64_t* words() const noexcept { return table<std::int64_t>(0); }
  [[nodiscard]] std::span<std::int64_t> formulas() const noexcept {
    return {words() + code_.address_count + 1, code_.launch.formulas.size()};
  }
  [[nodiscard]] std::span<ir::Number> numbers() const noexcept {
    return {table<ir::Number>(offsets_.numbers), code_.number_count};
  }
  [[nodiscard]] std::span<const std::int64_t> extents() const noexcept {
    return {table<std::int64_t>(offsets_.extents), table<std::int64_t>(offsets_.reaches)};
  }
  [[nodiscard]] const Reach* reaches() const noexcept {
    return code_.signature.is_dynamic() ? table<Reach>(offsets_.reaches) : code_.reaches.data();
  }
  [[nodiscard]] std::size_t place(std::size_t argument) const noexcept {
    return code_.places[argument];
  }
  void set(std::size_t place, const void* address) noexcept {
    words()[place] = reinterpret_cast<std::intptr_t>(address);
  }
  [[nodiscard]] std::int64_t distance(std::size_t from, std::size_t to) const noexcept {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(words()[place(to)]) -
                                     static_cast<std::uint64_t>(words()[place(from)]));
  }

  [[nodiscard]] Status measure_dynamic() noexcept;
  [[nodiscard]] bool run_host_program() noexcept;

  const Code& code_;
  std::span<const Argument> arguments_;
  std::byte* memory_;
  Offsets offsets_;
};

}  // namespace kiln::detail
