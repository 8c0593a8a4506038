#include <array>
#include <cstdint>

#include "fallback/handlers.hpp"
#include "fallback/lane.hpp"
#include "fallback/lanewise.hpp"

namespace kiln::fallback::handlers {
namespace {

using ir::Opcode;

/// Of scalars, or of the compiler's own vectors.
template <Opcode kOpcode, class T>
T combine(T a, T b) {
  if constexpr (kOpcode == Opcode::add) return lane::add(a, b);
  if constexpr (kOpcode == Opcode::mul) return lane::mul(a, b);
  if constexpr (kOpcode == Opcode::min) return lane::min(a, b);
  if constexpr (kOpcode == Opcode::max) return lane::max(a, b);
  if constexpr (kOpcode == Opcode::bit_and) return lane::bit_and(a, b);
  if constexpr (kOpcode == Opcode::bit_or) return lane::bit_or(a, b);
}

template <Opcode kOpcode, class T>
const Step* fold_lanes(const Step& step, Frame frame) {
  // Compilers do not vectorise a tree of operations, so this is written with their vector type.
  using Pack [[gnu::vector_size(16)]] = T;
  constexpr std::size_t kPacked = sizeof(Pack) / sizeof(T);
  Pack packs[kMaxLanes / kPacked];  // NOLINT(*-c-arrays): a template would drop the attribute
  auto* const lanes = reinterpret_cast<std::byte*>(packs);

  const std::size_t blocks = (step.lanes + kBlock - 1) / kBlock;
  const std::byte* const in = frame.at(step.in[0]);
  for (std::size_t block = 0; block < blocks; ++block) {
    using Block = std::array<std::byte, kBlock * sizeof(T)>;
    write(lanes, block, read<Block>(in + block * step.in[0].pitch));
  }
  if constexpr (kOpcode == Opcode::add || kOpcode == Opcode::mul) {
    // Padding repeats lane 0, which must not count twice. Only -0 leaves every float sum alone.
    const T neutral = kOpcode == Opcode::add ? -T{0} : T{1};
    for (std::size_t at = step.lanes; at < blocks * kBlock; ++at) write(lanes, at, neutral);
  }
  for (std::size_t left = blocks * kBlock / kPacked; left > 1;) {
    const std::size_t pairs = left / 2;
    left -= pairs;
#pragma GCC unroll 1
    for (std::size_t at = 0; at < pairs; ++at) {
      packs[at] = combine<kOpcode>(packs[at], packs[left + at]);
    }
  }
  T all = combine<kOpcode, T>(packs[0][0], packs[0][1]);
  if constexpr (kPacked == 4) {
    all = combine<kOpcode>(all, combine<kOpcode, T>(packs[0][2], packs[0][3]));
  }
  return map_lanes(step, frame, [all] { return all; });
}

template <Opcode kOpcode, class Float, class Integer>
Handler either(bool floats) {
  return floats ? fold_lanes<kOpcode, Float> : fold_lanes<kOpcode, Integer>;
}

// clang-format off
template <class Float, class Bits = lane::Bits<Float>, class Signed = lane::Signed<Float>>
Handler fold_of(Opcode opcode, bool floats) {
  switch (opcode) {
    case Opcode::add:     return either<Opcode::add, Float, Bits>(floats);
    case Opcode::mul:     return either<Opcode::mul, Float, Bits>(floats);
    case Opcode::min:     return either<Opcode::min, Float, Signed>(floats);
    case Opcode::max:     return either<Opcode::max, Float, Signed>(floats);
    case Opcode::umin:    return fold_lanes<Opcode::min, Bits>;
    case Opcode::umax:    return fold_lanes<Opcode::max, Bits>;
    case Opcode::bit_and: return fold_lanes<Opcode::bit_and, Bits>;
    case Opcode::bit_or:  return fold_lanes<Opcode::bit_or, Bits>;
    default:              return nullptr;
  }
}
// clang-format on

}  // namespace

Handler fold(Opcode opcode, ir::Kind kind) {
  return is_wide(kind) ? fold_of<double>(opcode, is_float(kind))
                       : fold_of<float>(opcode, is_float(kind));
}

}  // namespace kiln::fallback::handlers
