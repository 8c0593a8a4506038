#pragma once

#include <asmjit/x86/x86globals.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/x86/x86.hpp"

namespace kiln::x86 {

using Mnemonic = asmjit::x86::Inst::Id;
using enum asmjit::x86::Inst::Id;

/// A position in `Code::nodes`, and the virtual register defined there.
using Value = std::int32_t;
inline constexpr Value kNone = -1;
inline constexpr Value kMemory = -2;  ///< As a source: the node's own address.

/// The function's parameters are the first nodes.
inline constexpr Value kArguments = 0;
inline constexpr Value kScratch = 1;
inline constexpr Value kFirstTask = 2;
inline constexpr Value kEndTask = 3;

/// The top of the frame, as offsets from `kScratch`. Spill slots lie below.
inline constexpr int kLaneBuffer = -128;  ///< Where vectors are taken apart or put together.
inline constexpr int kStatus = -136;

enum class File : std::uint8_t { general, mask, vector, none };
inline constexpr std::size_t kFiles = 3;
constexpr std::size_t index_of(File file) { return static_cast<std::size_t>(file); }

/// What a node asks of the register allocator.
enum class Form : std::uint8_t {
  plain,
  tied,    ///< Overwrites its first source.
  fused,   ///< An FMA, named by its 213 form, that may overwrite any source.
  gather,  ///< Needs a mask to destroy, and a destination that is not its index.
  divide,  ///< Works in rax and rdx.
  store,
  load,      ///< Only copies or broadcasts memory, so it may wait for its users.
  constant,  ///< Can be made anywhere, and so belongs to no block.
  stop,      ///< The mnemonic is the jump that leaves the function, which returns `kStopped`.
  call,      ///< Of the subroutine `immediate`. It writes memory, and keeps few registers.
  parameter,
  dead,
  // A block is: n carries, its opener, its body, n nexts, `end`, n results. A loop's first carry is
  // its counter. The body of a branch reads the carries' initial values instead of the carries.
  carry,        ///< (initial value)
  loop,         ///< (limit). The mnemonic is that of the entry test, if one is needed.
  branch,       ///< The mnemonic is the jump that skips the body.
  rare_branch,  ///< The mnemonic is the jump that enters the body, which is out of line.
  next,         ///< (a carry's next value)
  end,          ///< Of a loop: (limit, step).
  result,
};

/// One machine instruction over virtual registers, in SSA form.
struct Node {
  /// `uses` holds the sources in Intel order, and then these.
  static constexpr int kSources = 3;
  static constexpr int kMask = 3;
  static constexpr int kBase = 4;  ///< An address without a base is in the pool.
  static constexpr int kIndex = 5;
  static constexpr int kUses = 6;

  Mnemonic mnemonic = kIdNone;
  Form form = Form::plain;
  File file = File::none;
  std::uint8_t width = 0;                       ///< Bytes written.
  std::array<std::uint8_t, kSources> widths{};  ///< Bytes read of each source.
  std::int16_t foldable = -1;                   ///< The source that may be in memory.
  std::uint8_t scale = 1;
  bool commutes : 1 = false;  ///< The foldable source and the one before it may be swapped.
  bool zeroing : 1 = false;
  bool has_immediate : 1 = false;
  bool is_zero : 1 = false;     ///< Of a constant.
  bool rereadable : 1 = false;  ///< Of a load: it may run once for each use.
  std::array<Value, kUses> uses{kNone, kNone, kNone, kNone, kNone, kNone};
  std::int32_t displacement = 0;
  std::int32_t immediate = 0;  ///< Of an opener or an `end`: the number of carries.
  Value partner = kNone;       ///< An opener's `end`, and the reverse.
  std::int32_t note = -1;
};

/// The constants of a stage, which lie just before its code.
struct Pool {
  struct Entry {
    std::int32_t offset;
    std::int32_t size;
    std::int32_t element_size;
  };
  std::vector<std::uint8_t> bytes;
  std::vector<Entry> entries;
};

/// A stage between instruction selection and register allocation.
struct Code {
  Isa isa = Isa::avx2;
  std::vector<Node> nodes;
  Pool pool;
  bool can_fail = false;  ///< The function returns the word at `kStatus`.
  std::vector<Code> subroutines{};

  const Node& operator[](Value value) const { return nodes[static_cast<std::size_t>(value)]; }
  Node& operator[](Value value) { return nodes[static_cast<std::size_t>(value)]; }
  [[nodiscard]] Value size() const { return static_cast<Value>(nodes.size()); }
};

constexpr int vector_bytes(Isa isa) { return isa == Isa::avx512 ? 64 : 32; }

}  // namespace kiln::x86
