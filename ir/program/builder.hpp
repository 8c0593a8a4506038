#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/interner.hpp"
#include "ir/machine.hpp"
#include "ir/program/program.hpp"

namespace kiln::ir {

/// `base + index * scale + displacement`.
struct Address {
  ValueId base = -1;
  ValueId index = -1;  ///< -1 for none.
  int scale = 1;
  std::int64_t displacement = 0;

  friend bool operator==(const Address&, const Address&) = default;
};

/// Whether the stage itself writes the memory that a load reads. A load of `fixed` memory is
/// hoisted and shared like arithmetic; any other stays where it is put.
enum class Memory : std::uint8_t { fixed, changing };

/// Builds a program. An instruction without effects is made once, and is placed in the outermost
/// loop that has its operands, though never outside a branch. Scalar arithmetic is folded.
class ProgramBuilder {
 public:
  ProgramBuilder(const Machine& machine, int lanes);

  [[nodiscard]] const Machine& machine() const { return machine_; }
  [[nodiscard]] int lanes() const { return program_.lanes; }
  [[nodiscard]] Kind kind(ValueId value) const { return program_[value].kind; }
  /// How this program holds a type.
  [[nodiscard]] Kind kind_for(Type type) const { return kind_of(type, lane_bytes_); }
  [[nodiscard]] std::optional<std::int64_t> known(ValueId value) const {
    return program_.known(value);
  }

  ValueId constant(Kind kind, std::int64_t bits);
  ValueId scalar(std::int64_t value) { return constant(Kind::scalar, value); }
  /// The constant nearest to `value`.
  ValueId number(Kind kind, double value);
  /// Where `entries` start in `Program::data`.
  std::int64_t add_data(std::span<const std::int64_t> entries);
  /// A constant vector, from the bits of each lane.
  ValueId lane_constants(Kind kind, std::span<const std::int64_t> lanes) {
    return emit(Opcode::lane_data, kind, {}, add_data(lanes));
  }

  /// Any instruction that neither touches the caller's memory nor shapes control.
  ValueId emit(Opcode opcode, Kind kind, std::span<const ValueId> operands,
               std::int64_t immediate = 0, int columns = 0);
  ValueId emit(Opcode opcode, Kind kind, std::initializer_list<ValueId> operands,
               std::int64_t immediate = 0, int columns = 0) {
    return emit(opcode, kind, std::span(operands.begin(), operands.size()), immediate, columns);
  }

  ValueId load(Type element, const Address& address, ValueId stride, ValueId count, Memory memory);
  ValueId gather(Type element, const Address& address, ValueId offsets, int offset_scale);
  ValueId load_table(Type element, const Address& address, int count);
  /// Returns the first column; the others have the ids that follow.
  ValueId load_tile(Type element, const Address& address, std::int64_t stride, int columns);
  void store(Type element, const Address& address, ValueId stride, ValueId count, ValueId value);
  void stream(Type element, const Address& address, ValueId value);
  void store_tile(Type element, const Address& address, std::int64_t stride,
                  std::span<const ValueId> columns);
  /// The addresses have no index. If `is_given`, the update's base is the update.
  void add_at(Type element, const Address& table, Type index_type, const Address& index,
              const Address& update, bool is_given);
  void prefetch(const Address& address, bool for_writing);
  void fail_if(ValueId mask);
  void stop_if(ValueId flag_address);
  void sync();
  /// Returns the number by which to call it.
  int add_subroutine(Program subroutine);
  void call(int subroutine);

  /// Opens a loop, replaces each of `carried` with its carry, and returns the counter.
  ValueId open_loop(ValueId first, ValueId limit, std::int64_t step, std::span<ValueId> carried);
  void open_branch(ValueId condition, std::span<ValueId> carried);
  /// Closes the innermost block. Takes the next value of each carry, and gives its result.
  void close(std::span<ValueId> carried);

  /// Labels the instructions that follow.
  void annotate(std::string note);

  /// Drops dead code and puts the rest in order.
  [[nodiscard]] Program finish() &&;

 private:
  struct Block {
    std::vector<ValueId> body;
    ValueId opener = -1;
    int depth = 0;
    int floor = 0;  ///< The depth of the innermost branch, above which nothing is hoisted.
    bool open = true;
  };

  ValueId record(Instruction instruction, std::span<const ValueId> operands, int block);
  /// Makes the instruction anew, in the innermost open block.
  ValueId place(const Instruction& instruction, std::span<const ValueId> operands);
  /// Finds an equal instruction, or else makes it as far out as its operands allow.
  ValueId share(const Instruction& instruction, std::span<const ValueId> operands);
  ValueId access(Instruction instruction, const Address& address, std::span<const ValueId> rest,
                 Memory memory);
  ValueId open(const Instruction& opener, std::span<const ValueId> operands,
               std::span<ValueId> carried);
  std::optional<ValueId> fold_scalar(Opcode opcode, ValueId a, ValueId b);

  Machine machine_;
  int lane_bytes_;
  Program program_;  ///< In the order of creation until `finish`.
  std::vector<int> block_of_;
  std::vector<Block> blocks_;
  std::vector<int> open_;  ///< The open blocks, outermost first.
  Interner shared_;
};

}  // namespace kiln::ir
