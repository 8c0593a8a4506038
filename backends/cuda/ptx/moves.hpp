#pragma once

#include <span>
#include <string_view>

#include "backends/cuda/ptx/writer.hpp"
#include "ir/inline_vector.hpp"
#include "ir/type.hpp"

// One thread's moves between memory and its registers.
namespace kiln::cuda {

/// Up to 16 bytes, as they lie in memory.
using Words = ir::InlineVector<Operand, 4>;

inline constexpr std::string_view kGlobal = "global";
inline constexpr std::string_view kShared = "shared";

struct Pointer {
  std::string_view space;  ///< One of those two.
  Operand base;
  std::int64_t offset = 0;
  int alignment = 1;  ///< Of the sum.

  [[nodiscard]] Pointer operator+(std::int64_t bytes) const;
};

/// `bytes` is a power of two. They move in as few accesses as the alignment allows, in the threads
/// in which `guard` holds; the others read zeros.
Words read(Writer& out, const Pointer& from, int bytes, const Operand& guard = truth(true));
void write(Writer& out, const Pointer& to, int bytes, const Words& words,
           const Operand& guard = truth(true));

/// The element at that place among the words, as a lane holds it.
Operand unpack(Writer& out, ir::Type element, const Words& words, int place = 0);
Words pack(Writer& out, ir::Type element, std::span<const Operand> values);

/// A register of 32 or 64 bits as words, and back.
Words split(Writer& out, const Operand& value);
Operand join(Writer& out, const Words& words);

}  // namespace kiln::cuda
