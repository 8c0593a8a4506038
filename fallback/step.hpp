#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace kiln::fallback {

/// A vector is whole blocks of this many lanes, so no loop needs a remainder. The lanes that pad it
/// repeat lane 0: they raise no failure, take no slow path and read no memory that lane 0 does not.
inline constexpr std::size_t kBlock = 16;
inline constexpr std::size_t kMaxLanes = 256;

/// A `T` at any address. Unlike `memcpy`, it leaves a float a float in the vectoriser's eyes.
template <class T>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  T value;
};

template <class T>
T read(const std::byte* array, std::size_t index = 0) {
  return reinterpret_cast<const Unaligned<T>*>(array)[index].value;
}

template <class T>
void write(std::byte* array, std::size_t index, T value) {
  reinterpret_cast<Unaligned<T>*>(array)[index].value = value;
}

/// The 64-bit words that start a frame. Those after them point at vectors in the caller's memory.
enum class Word : std::uint16_t {
  frame,
  constants,
  subroutines,
  arguments,
  first_task,
  end_task,
  scratch,
  status,
  count
};

/// Where a value is: `offset` bytes past the address in a word of the frame.
struct Operand {
  std::uint32_t offset = 0;
  Word base = Word::frame;
  /// Bytes from one block to the next. A value that is the same in all lanes has one block and a
  /// pitch of 0, so the same loop serves for it.
  std::uint16_t pitch = 0;
};

/// The working memory of one call: its words, then its registers.
class Frame {
 public:
  explicit Frame(std::byte* start) : start_(start) {}

  template <class T>
  [[nodiscard]] T get(Word word) const {
    return read<T>(start_ + static_cast<std::size_t>(word) * sizeof(std::int64_t));
  }
  template <class T>
  void set(Word word, T value) const {
    write(start_ + static_cast<std::size_t>(word) * sizeof(std::int64_t), 0, value);
  }

  [[nodiscard]] std::byte* at(Operand operand) const {
    return get<std::byte*>(operand.base) + operand.offset;
  }
  [[nodiscard]] std::int64_t scalar(Operand operand) const {
    return read<std::int64_t>(at(operand));
  }

 private:
  std::byte* start_;
};

struct Step;

/// Does a step, and returns the one to do next, or null after the last.
using Handler = const Step* (*)(const Step& step, Frame frame);

inline constexpr std::size_t kMaxInputs = 5;

struct Step {
  Handler run = nullptr;
  Operand out;
  std::array<Operand, kMaxInputs> in;
  std::int64_t immediate = 0;
  std::int32_t jump = 0;       ///< From this step to the other end of its block.
  std::uint16_t blocks = 0;    ///< Of the vector that it makes.
  std::uint16_t lanes = 0;     ///< Of the program.
  std::uint8_t scale = 1;      ///< Of an address's index.
  Word pointer = Word::frame;  ///< Where `borrow` or `aim` says that its vector is.

  [[nodiscard]] const Step* next() const { return this + 1; }
};

}  // namespace kiln::fallback
