#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "backends/x86/code_builder.hpp"
#include "ir/type.hpp"

namespace kiln::x86 {

/// A scalar: a number, if `value` is `kNone`.
struct Amount {
  Value value = kNone;
  std::int64_t number = 0;

  [[nodiscard]] bool is_known() const { return value == kNone; }
  [[nodiscard]] bool is(std::int64_t other) const { return is_known() && number == other; }
};

/// The elements that a load or a store touches.
struct Span {
  ir::Type element;
  Address address;
  Amount stride;
  Amount count;
};

/// Selects the instructions for loads, stores and gathers.
class Access {
 public:
  static constexpr std::size_t kLongestRun = 8;

  explicit Access(CodeBuilder& code) : code_(code) {}

  Halves load(const Span& span);
  void store(const Span& span, const Halves& value);
  /// Stores whole vectors one after another in memory.
  void store_run(ir::Type element, const Address& address, std::span<const Halves> values,
                 bool streaming);
  /// Lane l is read at `base + offsets[l] * scale`. `address` has no index.
  Halves gather(ir::Type element, const Address& address, const Halves& offsets, bool wide_offsets,
                int scale);

 private:
  struct Chunk {
    Value value;
    int size;
  };

  Value broadcast(ir::Type element, const Address& address);
  Value load_register(ir::Type element, const Address& address, std::int64_t stride, int count);
  Value load_shuffled(int size, const Address& address, std::int64_t stride);
  Value load_block(int size, const Address& address, std::int64_t stride, int count);
  template <class AddressOf>
  Halves load_one_by_one(ir::Type element, int count, const AddressOf& address_of);
  Halves load_counted(const Span& span);
  void store_counted(const Span& span, const Halves& value);
  void store_register(ir::Type element, const Address& address, std::int64_t stride, int count,
                      Value value);
  void stream(const Address& address, std::span<const Chunk> chunks);
  void copy_lanes(const Span& span, bool into_buffer);
  [[nodiscard]] bool has_masked_move(const Span& span) const;
  Halves first_lanes(Value count, bool wide);
  Value value_of(const Amount& amount);

  CodeBuilder& code_;
  /// The masks that `first_lanes` made last, for narrow and for wide lanes.
  std::array<std::pair<Value, Halves>, 2> tails_{{{kNone, {}}, {kNone, {}}}};
};

}  // namespace kiln::x86
