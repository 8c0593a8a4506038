#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backends/x86/code_builder.hpp"
#include "ir/type.hpp"

// Vectors as plain bytes: taking them apart, putting them together, and changing the size of their
// elements. A block is 16 bytes, within which most shuffles work.

namespace kiln::x86 {

inline constexpr int kBlock = 16;

/// How the lanes of a register hold elements of memory.
struct Packing {
  ir::Type element;
  int lane;  ///< Its bytes, which are no fewer than the element's.

  [[nodiscard]] int size() const { return size_of(element); }
  [[nodiscard]] bool widens() const { return size() < lane; }
};

/// One of four things, for lanes of 1, 2, 4 and 8 bytes.
template <class T>
constexpr T by_size(int bytes, T for_8, T for_16, T for_32, T for_64) {
  return bytes == 4 ? for_32 : bytes == 8 ? for_64 : bytes == 2 ? for_16 : for_8;
}

/// The immediate of a shuffle that picks these four.
constexpr int picks(int a, int b, int c, int d) { return a | b << 2 | c << 4 | d << 6; }

/// The `size` bytes (16 or 32) of `value` from `offset`, at the bottom of a register.
Value part(CodeBuilder& code, Value value, int offset, int size);
/// Puts `fragment`, of 16 or 32 bytes, at `offset` in a vector of `width` bytes.
Value insert(CodeBuilder& code, Value into, const Source& fragment, int offset, int width);
/// A whole vector of the lower halves of two.
Value join(CodeBuilder& code, Value low, Value high);
/// A whole vector of `block(0)`, `block(1)` and so on.
template <class Block>
Value join_blocks(CodeBuilder& code, const Block& block) {
  Value all = block(0);
  for (int at = 1; at < code.width() / kBlock; ++at) {
    all = insert(code, all, {block(at), kBlock}, at * kBlock, code.width());
  }
  return all;
}

/// Byte `at` of the result is byte `byte_for(at)` of the same block, or 0 if that is negative.
template <class ByteFor>
Value shuffle_bytes(CodeBuilder& code, Value value, const ByteFor& byte_for) {
  Elements picked;
  for (int at = 0; at < code.width(); ++at) picked.push_back(byte_for(at));
  return code.vector(kIdVpshufb, {value, code.elements(picked, 1)});
}
/// Element `e` of the result is element `map[e]` of all of `sources` in a row. AVX2 can do this
/// only for one source, of 32-bit elements.
Value permute(CodeBuilder& code, std::span<const Value> sources, const Elements& map, int size);

/// Reads exactly `size` bytes, and zeroes the rest of the register.
Value load_bytes(CodeBuilder& code, const Address& address, int size);
/// Reads an element into position `at` of a block. `block` is `kNone` to start one.
Value load_element(CodeBuilder& code, Value block, const Address& address, int size, int at);

/// Stores ranges of one vector, and extracts each of its blocks at most once.
class Slicer {
 public:
  Slicer(CodeBuilder& code, Value value) : code_(&code), blocks_{value, kNone, kNone, kNone} {}
  /// Writes exactly `size` bytes, which start at `from` in the vector.
  void store(const Address& address, int from, int size);

 private:
  void store_fragment(const Address& address, int from, int size);

  CodeBuilder* code_;
  std::array<Value, 4> blocks_;
};

/// AVX-512's move that has a bit of its mask for each element.
Mnemonic masked_move(int element_size);
/// Repeats the first element of a vector, or one in memory.
Mnemonic broadcast_move(int element_size);

/// Extends packed elements to the lanes of a vector of `width` bytes. Elements that fill their
/// lanes are left as they are.
Value widen(CodeBuilder& code, Packing packing, Value packed, int width);
/// Loads `count` consecutive elements and widens them.
Value load_widened(CodeBuilder& code, Packing packing, const Address& address, int count,
                   int width);

/// What becomes of a signed number that is too large for a narrower lane.
enum class Excess : std::uint8_t { wraps, saturates, saturates_unsigned };

/// One whole vector of the lanes of two or four, which have 16 or 32 bits.
Value pack(CodeBuilder& code, std::span<const Value> vectors, int lane, Excess excess);

/// Packs the lanes of `vectors` as elements. AVX2 also takes two vectors of any narrow type but
/// f16, or as many as fill a register.
Value narrow(CodeBuilder& code, Packing packing, std::span<const Value> vectors);
inline Value narrow(CodeBuilder& code, Packing packing, Value vector) {
  return narrow(code, packing, {&vector, 1});
}

}  // namespace kiln::x86
