#include <cstdint>

#include "fallback/handlers.hpp"
#include "fallback/lane.hpp"
#include "fallback/lanewise.hpp"
#include "ir/program/executable.hpp"

namespace kiln::fallback::handlers {
namespace {

using ir::Kind;
using ir::Opcode;
using std::int64_t;
using std::uint64_t;

template <class T, T (*kOperation)(T, T)>
const Step* on_scalars(const Step& step, Frame frame) {
  write(frame.at(step.out), 0,
        kOperation(read<T>(frame.at(step.in[0])), read<T>(frame.at(step.in[1]))));
  return step.next();
}

/// No instruction may trap.
uint64_t quotient(uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }

template <class T>
const Step* splat_scalar(const Step& step, Frame frame) {
  const auto value = static_cast<T>(frame.scalar(step.in[0]));
  return map_lanes(step, frame, [value] { return value; });
}

template <class T>
const Step* take_first_lane(const Step& step, Frame frame) {
  write<int64_t>(frame.at(step.out), 0, read<T>(frame.at(step.in[0])));
  return step.next();
}

template <class T>
bool any_lane(const Step& step, Frame frame) {
  const std::byte* const mask = frame.at(step.in[0]);
  const std::size_t blocks = step.in[0].pitch == 0 ? 1 : step.blocks;
  uint64_t any = 0;
  for (std::size_t at = 0; at < blocks * kBlock * sizeof(T) / sizeof(any); ++at) {
    any |= read<uint64_t>(mask, at);
  }
  return any != 0;
}

template <class T>
const Step* fail_if_any(const Step& step, Frame frame) {
  if (any_lane<T>(step, frame)) frame.set(Word::status, ir::kBadIndex);
  return step.next();
}

template <class T>
const Step* branch_if_any(const Step& step, Frame frame) {
  return any_lane<T>(step, frame) ? step.next() : &step + step.jump;
}

const Step* branch_if_positive(const Step& step, Frame frame) {
  return frame.scalar(step.in[0]) > 0 ? step.next() : &step + step.jump;
}

}  // namespace

// clang-format off
Handler scalar(Opcode opcode) {
  switch (opcode) {
    case Opcode::add: return on_scalars<uint64_t, lane::add>;
    case Opcode::sub: return on_scalars<uint64_t, lane::sub>;
    case Opcode::mul: return on_scalars<uint64_t, lane::mul>;
    case Opcode::div: return on_scalars<uint64_t, quotient>;
    case Opcode::min: return on_scalars<int64_t, lane::min>;
    case Opcode::max: return on_scalars<int64_t, lane::max>;
    default:          return nullptr;
  }
}
// clang-format on

Handler splat(Kind kind) {
  return is_wide(kind) ? splat_scalar<int64_t> : splat_scalar<std::int32_t>;
}

Handler first_lane(Kind kind) {
  return is_wide(kind) ? take_first_lane<int64_t> : take_first_lane<std::int32_t>;
}

Handler fail_if(Kind mask) {
  return is_wide(mask) ? fail_if_any<int64_t> : fail_if_any<std::int32_t>;
}

const Step* stop_if(const Step& step, Frame frame) {
  const auto* flag = read<const std::uint8_t*>(frame.at(step.in[0]));
  if (__atomic_load_n(flag, __ATOMIC_RELAXED) == 0) return step.next();
  frame.set(Word::status, ir::kStopped);
  return nullptr;
}

Handler branch(Kind condition) {
  if (condition == Kind::scalar) return branch_if_positive;
  return is_wide(condition) ? branch_if_any<int64_t> : branch_if_any<std::int32_t>;
}

const Step* copy_scalar(const Step& step, Frame frame) {
  write(frame.at(step.out), 0, frame.scalar(step.in[0]));
  return step.next();
}

const Step* enter_loop(const Step& step, Frame frame) {
  const int64_t first = frame.scalar(step.in[0]);
  if (first >= frame.scalar(step.in[1])) return &step + step.jump;
  write(frame.at(step.out), 0, first);
  return step.next();
}

const Step* repeat_loop(const Step& step, Frame frame) {
  const int64_t counter = frame.scalar(step.in[0]) + step.immediate;
  if (counter >= frame.scalar(step.in[1])) return step.next();
  write(frame.at(step.in[0]), 0, counter);
  return &step + step.jump;
}

const Step* finish(const Step& /*step*/, Frame /*frame*/) { return nullptr; }

}  // namespace kiln::fallback::handlers
