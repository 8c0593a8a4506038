#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/x86/code_builder.hpp"
#include "backends/x86/fragments.hpp"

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
  Packing packing;
  Address address;
  Amount stride;
  Amount count;
};

/// Selects the instructions for loads, stores and gathers.
class Access {
 public:
  static constexpr std::size_t kLongestRun = 8;

  Access(CodeBuilder& code, bool slow_gathers) : code_(code), slow_gathers_(slow_gathers) {}

  Value load(const Span& span);
  void store(const Span& span, Value value);
  /// Stores whole vectors one after another in memory.
  void store_run(Packing packing, const Address& address, std::span<const Value> values,
                 bool streaming);
  /// Lane l is read at `base + offsets[l] * scale`. `address` has no index. The offsets fill as
  /// many registers as they need, with lanes of `offset_size` bytes.
  Value gather(Packing packing, const Address& address, std::span<const Value> offsets,
               int offset_size, int scale);
  /// Consecutive elements; bytes are repeated in each block.
  Value load_table(Packing packing, const Address& address, int count);
  /// Two to four gathers of consecutive 32-bit words, at the same 32-bit offsets.
  void gather_rows(const Address& address, Value offsets, int scale, std::span<Value> columns);

 private:
  struct Chunk {
    Value value;
    int size;
  };
  /// The mask of the elements before `count`.
  struct Tail {
    Value count;
    int size;
    Value mask;
  };

  [[nodiscard]] int lanes_of(Packing packing) const { return code_.width() / packing.lane; }
  /// The register that a vector's elements fill before they are widened.
  [[nodiscard]] int packed_width(Packing packing) const {
    return std::max(kBlock, lanes_of(packing) * packing.size());
  }
  Value broadcast(Packing packing, const Address& address);
  Value load_strided(Packing packing, const Address& address, std::int64_t stride, int count);
  Value load_shuffled(int size, const Address& address, std::int64_t stride);
  Value load_block(int size, const Address& address, std::int64_t stride, int count);
  template <class AddressOf>
  Value load_one_by_one(Packing packing, int count, const AddressOf& address_of);
  /// A gather by the processor's own instruction, for elements of 4 or 8 bytes.
  Value gather_at_once(int size, const Address& address, std::span<const Value> offsets,
                       int offset_size, int scale);
  void keep_in_buffer(Value vector, int place);
  Value load_counted(const Span& span);
  void store_counted(const Span& span, Value value);
  void store_strided(Packing packing, const Address& address, std::int64_t stride, int count,
                     Value value);
  void stream(const Address& address, std::span<const Chunk> chunks);
  void copy_lanes(const Span& span, bool into_buffer);
  [[nodiscard]] bool has_masked_move(const Span& span) const;
  Value first_lanes(Value count, int size);
  Value value_of(const Amount& amount);

  CodeBuilder& code_;
  bool slow_gathers_;
  std::vector<Tail> tails_;  ///< Those made since the last edge of a block.
  /// The vectors that the lane buffer holds, for as long as `after_buffering_` is fresh.
  std::array<Value, 4> buffered_{};
  Value after_buffering_ = kNone;
};

}  // namespace kiln::x86
