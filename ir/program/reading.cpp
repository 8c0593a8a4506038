#include "ir/program/reading.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

namespace kiln::ir {
namespace {

/// Of the tiles since the last store, the latest so many may still grow.
constexpr std::size_t kOpenTiles = 32;

// Positions among the operands of a load.
constexpr int kStride = 2;
constexpr int kCount = 3;

class ReadingPlanner {
 public:
  explicit ReadingPlanner(const Program& program)
      : program_(program), readings_(program.instructions.size()), used_(readings_.size()) {}

  std::vector<Reading> run() && {
    for (ValueId id = 0; id < std::ssize(readings_); ++id) {
      const Instruction& instruction = program_[id];
      const Opcode opcode = instruction.opcode;
      if (opcode == Opcode::load || opcode == Opcode::load_tile) {
        join_tile(id);
      } else if (instruction.kind == Kind::none || marks_block(opcode)) {
        open_.clear();
      }
      if (opcode == Opcode::column) continue;
      for (const ValueId operand : program_.operands_of(instruction))
        note_use(operand, instruction);
    }
    return std::move(readings_);
  }

 private:
  [[nodiscard]] std::optional<std::int64_t> known(const Instruction& access, int operand) const {
    return program_.known(program_.operands_of(access)[operand]);
  }

  [[nodiscard]] bool is_dense(const Instruction& access) const {
    return has_dense_rows(access.element, known(access, kStride).value_or(0));
  }

  /// Adds the access to an open tile of the same rows, if there is one, or else opens its own.
  void join_tile(ValueId id) {
    const Instruction& access = program_[id];
    const bool is_tile = access.opcode == Opcode::load_tile;
    Reading& own = readings_[id];
    own = {.element = access.element,
           .tile = id,
           .columns = is_tile ? access.columns : 1,
           .displacement = access.immediate};
    if (!is_dense(access) || (!is_tile && known(access, kCount) != program_.lanes)) return;
    const std::int64_t size = size_of(access.element);
    const std::int64_t room = std::abs(known(access, kStride).value_or(0));
    if (own.columns * size >= room) return;
    for (const ValueId first : open_) {
      const Instruction& other = program_[first];
      Reading& tile = readings_[first];
      if (other.element != access.element || other.scale != access.scale ||
          !std::ranges::equal(program_.operands_of(other).first(3),
                              program_.operands_of(access).first(3))) {
        continue;
      }
      const std::int64_t start = std::min(tile.displacement, own.displacement);
      const std::int64_t end =
          std::max(tile.displacement + tile.columns * size, own.displacement + own.columns * size);
      if (end - start > room || (own.displacement - tile.displacement) % size != 0) continue;
      tile.displacement = start;
      tile.columns = static_cast<int>((end - start) / size);
      own.tile = first;
      return;
    }
    if (open_.size() == kOpenTiles) open_.erase(open_.begin());
    open_.push_back(id);
  }

  /// A tile is widened as it is read only if all its users widen it in the same way.
  void note_use(ValueId id, const Instruction& user) {
    const Kind kind = program_[id].kind;
    if (!is_integer(kind)) return;
    if (program_[id].opcode == Opcode::column) id = program_.operands_of(program_[id])[0];
    if (readings_[id].tile < 0) return;
    id = readings_[id].tile;
    const Instruction& access = program_[id];
    Reading& reading = readings_[id];

    const bool extends_sign = user.opcode == Opcode::convert;
    Type element = access.element;
    if (size_of(element) == size_of(kind)) {
      element = integer_type(extends_sign ? Family::signed_integer : Family::unsigned_integer,
                             size_of(kind));
    }
    // Other tiles are cheaper to transpose while they are narrow.
    const bool widens =
        (extends_sign || (user.opcode == Opcode::uconvert && is_unsigned(element))) &&
        is_integer(user.kind) && size_of(user.kind) > size_of(kind) &&
        (is_dense(access) || known(access, kStride) == size_of(element));
    const bool agrees = std::exchange(used_[id], 1) == 0 ||
                        (reading.widened == user.kind && reading.element == element);
    reading.widened = widens && agrees ? user.kind : Kind::none;
    reading.element = widens && agrees ? element : access.element;
  }

  const Program& program_;
  std::vector<Reading> readings_;
  std::vector<char> used_;
  std::vector<ValueId> open_;
};

}  // namespace

std::vector<Reading> plan_readings(const Program& program) { return ReadingPlanner(program).run(); }

}  // namespace kiln::ir
