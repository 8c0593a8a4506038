#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "fallback/step.hpp"
#include "ir/program/program.hpp"

namespace kiln::fallback {

/// A position in `Draft::values`.
using ValueId = std::int32_t;
inline constexpr ValueId kNoValue = -1;

struct Value {
  /// A `uniform` vector is the same in all lanes, and so has only one block.
  enum class Form : std::uint8_t { scalar, uniform, varying };

  Form form = Form::scalar;
  std::uint8_t lane_bytes = 8;
  bool carried = false;
  std::int32_t defined = -1;     ///< The first node that writes it.
  std::optional<Operand> fixed;  ///< The place of a constant or a parameter.
};

/// A step whose operands have no places yet.
struct Node {
  enum class Role : std::uint8_t {
    compute,
    copy,    ///< Needless if both values get one register.
    assign,  ///< Likewise, but it writes a carried value again.
    load,    ///< Might be contiguous.
    read,    ///< Any other access to memory but a store.
    store,
    call,
    open_loop,
    open_branch,
    close,  ///< Of either. A branch's has no handler.
  };

  Role role = Role::compute;
  Handler run = nullptr;
  ValueId out = kNoValue;
  std::array<ValueId, kMaxInputs> in{kNoValue, kNoValue, kNoValue, kNoValue, kNoValue};
  std::int64_t immediate = 0;
  std::int32_t partner = -1;  ///< The node at the other end of its block.
  std::uint8_t scale = 1;
};

/// A stage between selection and allocation.
struct Draft {
  int lanes = 0;
  std::vector<Value> values;
  std::vector<Node> nodes;
  std::vector<std::byte> constants;
};

/// One stage, ready to run.
struct Routine {
  std::vector<Step> steps;
  std::vector<std::byte> constants;
  std::size_t frame_bytes = 0;  ///< With room at its top for the frame of any subroutine.
  std::vector<Routine> subroutines{};
};

/// Picks the handlers, fusing what it can, and finds the values that are the same in all lanes.
Draft select(const ir::Program& program);

/// Gives each value a place: the caller's memory where that is safe, or a register of the frame.
Routine allocate(Draft draft);

/// Runs it as an `ir::StageFunction`.
int run(const Routine& routine, const std::int64_t* arguments, std::int64_t first_task,
        std::int64_t end_task, std::byte* scratch);

}  // namespace kiln::fallback
