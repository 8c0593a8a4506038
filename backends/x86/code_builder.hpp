#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <utility>

#include "backends/x86/code.hpp"
#include "ir/inline_vector.hpp"
#include "ir/interner.hpp"

namespace kiln::x86 {

struct Address {
  Value base = kNone;
  Value index = kNone;
  int scale = 1;
  std::int32_t displacement = 0;
};

/// A node that was just added, and can still be qualified.
class Draft {
 public:
  Draft(Code& code, Value value) : code_(&code), value_(value) {}
  operator Value() const { return value_; }  // NOLINT(google-explicit-constructor)
  Node* operator->() const { return &(*code_)[value_]; }

  Draft with(int immediate);
  Draft as(Form form);
  Draft commuting(bool commutes = true);
  Draft folding(int source);
  Draft unfolded() { return folding(-1); }
  Draft masked(Value mask);
  Draft zero_masked(Value mask);

 private:
  Code* code_;
  Value value_;
};

/// An operand: the low `width` bytes of a register, or that many in memory.
struct Source {
  // NOLINTBEGIN(google-explicit-constructor)
  /// Without a width, a vector is as wide as the vector made from it, and else whole.
  Source(Value value, int width = 0) : value(value), width(width) {}
  Source(Draft draft) : value(draft) {}
  // NOLINTEND(google-explicit-constructor)
  Source(const Address& address, int width) : value(kMemory), width(width), address(address) {}

  Value value;
  int width = 0;
  Address address;
};

using Sources = std::initializer_list<Source>;

/// The contents of a vector constant, one number for each element.
using Elements = ir::InlineVector<std::int64_t, 64>;

/// Appends nodes to a `Code`.
class CodeBuilder {
 public:
  CodeBuilder(Isa isa, std::size_t expected_nodes);

  [[nodiscard]] bool avx512() const { return code_.isa == Isa::avx512; }
  /// Bytes in a whole vector.
  [[nodiscard]] int width() const { return vector_bytes(code_.isa); }
  const Node& operator[](Value value) const { return code_[value]; }
  /// Whether no block has opened or closed since `value` was made.
  [[nodiscard]] bool is_local(Value value) const { return value > last_control_; }
  /// Whether nothing has been stored since, either.
  [[nodiscard]] bool is_fresh(Value value) const { return is_local(value) && value > last_store_; }
  void set_note(std::int32_t note) { note_ = note; }

  /// These two let their last source be in memory.
  Draft vector(Mnemonic mnemonic, int width, Sources sources);
  Draft vector(Mnemonic mnemonic, Sources sources) { return vector(mnemonic, width(), sources); }
  Draft general(Mnemonic mnemonic, Sources sources, int width = 8);
  Draft mask(Mnemonic mnemonic, Sources sources);
  Draft effect(Mnemonic mnemonic, Sources sources);
  Draft store(Mnemonic mnemonic, Sources sources);
  Draft repeat(Node node);
  void allow_rereading(Value load) { code_[load].rereadable = true; }

  Value integer(std::int64_t number);
  /// The value of an `integer` that fits an immediate.
  [[nodiscard]] std::optional<std::int32_t> small(Value value) const;
  Value argument(std::int64_t position);
  Value splat(std::int64_t bits, int element_size);
  Value elements(const Elements& numbers, int element_size);
  Value mask_bits(std::uint64_t bits);
  /// The address of a copy of `numbers` in the pool.
  Value table(std::span<const std::int64_t> numbers, int element_size);

  Value pointer(const Address& address);
  Value add(Value a, Value b);
  Address offset(Address address, std::int64_t bytes);

  /// These return the opener, which follows its carries. The counter is `carried[0]`.
  Value open_loop(std::span<const Value> carried, Value limit);
  Value open(Form form, Mnemonic jump, std::span<const Value> carried = {});
  /// Takes the next value of each carry, and returns the first result.
  Value close(Value opener, std::span<Value> carried = {}, std::int64_t step = 0);

  /// Makes the function return the word at `kStatus`.
  void return_status() { code_.can_fail = true; }
  [[nodiscard]] Code finish() && { return std::move(code_); }

 private:
  struct Splat {
    std::int64_t bits = 0;
    int element_size = 0;
    Value value = kNone;
  };

  Draft append(Mnemonic mnemonic, File file, int width, Sources sources);
  Value pooled(Mnemonic mnemonic, File file, std::span<const std::int64_t> numbers,
               int element_size);
  Value copy(Value value);

  Code code_;
  ir::Interner constants_;
  std::array<Splat, 64> recent_splats_;  ///< Spares most uses of a constant the search of the pool.
  Value last_control_ = kNone;
  Value last_store_ = kNone;
  std::int32_t note_ = -1;
};

inline Draft Draft::with(int immediate) {
  (*this)->has_immediate = true;
  (*this)->immediate = immediate;
  return *this;
}

inline Draft Draft::as(Form form) {
  (*this)->form = form;
  return *this;
}

inline Draft Draft::commuting(bool commutes) {
  (*this)->commutes = commutes;
  return *this;
}

inline Draft Draft::folding(int source) {
  (*this)->foldable = static_cast<std::int16_t>(source);
  return *this;
}

inline Draft Draft::masked(Value mask) {
  (*this)->uses[Node::kMask] = mask;
  return *this;
}

inline Draft Draft::zero_masked(Value mask) {
  (*this)->zeroing = true;
  return masked(mask);
}

}  // namespace kiln::x86
