#include "ir/program/verify.hpp"

#include <string_view>
#include <vector>

#include "ir/error.hpp"

namespace kiln::ir {
namespace {

/// The kinds of an opcode's result and then of each operand, a letter each:
///
///   -  none      s  scalar    v  any vector   n  scalar, integer or float   ?  anything
///   i  integer   f  float     m  mask         r  the result's               =  the one before
///   t  total
std::string_view signature_of(Opcode opcode) {
  switch (opcode) {  // clang-format off
    using enum Opcode;
    case constant: return "?";
    case lane_data: return "v";
    case lane: return "i";
    case argument: case first_task: case end_task: case scratch: case team: return "s";
    case splat: return "is";
    case first_lane: return "si";
    case add: case sub: case mul: case div: case min: case max: return "nrr";
    case umin: case umax: case mul_wide: case umul_high: case shl: case shr: case sar: return "irr";
    case bit_and: case bit_or: case bit_xor: case and_not: return "vrr";
    case select: return "vmrr";
    case sqrt: case floor: case ceil: case trunc: case round: case round_to_half:
    case exponent: case mantissa: case rsqrt_estimate: return "fr";
    case scale: return "frr";
    case fma: case fms: case fnma: return "frrr";
    case eq: case lt: case le: case ne: case nle: return "mv=";
    case ult: return "mi=";
    case unordered: return "mf=";
    case bitcast: case convert: case uconvert: return "vv";
    case add_sat: case sub_sat: case uadd_sat: case usub_sat: case average: return "irr";
    case count_bits: return "ir";
    case saturate: case usaturate: return "ii";
    case tally: return "ti";
    case dot: return "ti=";
    case load_table: return "vsss";
    case pick: return "vri";
    case dot_bytes: case dot_halves: case shuffle_bytes: return "irr";
    case count_nibbles: return "ir";
    case pick_bytes: case gather_blocks: return "isr";
    case upper: return "vr";
    case fold: return "vv";
    case load: return "vssss";
    case store: return "-ssssv";
    case stream: return "-ssv";
    case gather: return "vssi";
    case table: return "vi";
    case load_tile: return "-sss";
    case column: return "v-";
    case add_at: return "-ssss?s";
    case prefetch: return "-ss";
    case fail_if: return "-m";
    case stop_if: return "-s";
    case call: case sync: return "-";
    case loop: return "sss";
    case branch: return "-?";
    case carry: case result: return "?r";
    case library: case store_tile: case end: break;  // Their operands vary in number.
  }  // clang-format on
  return "";
}

bool is_of(char letter, Kind kind, Kind result, Kind before) {
  const bool is_vector = kind != Kind::none && kind != Kind::scalar;
  switch (letter) {  // clang-format off
    case '-': return kind == Kind::none;
    case 's': return kind == Kind::scalar;
    case 'v': return is_vector;
    case 'n': return kind != Kind::none && !is_mask(kind);
    case 'i': return is_integer(kind);
    case 't': return is_total(kind);
    case 'f': return is_float(kind);
    case 'm': return is_mask(kind);
    case 'r': return kind == result;
    case '=': return kind == before;
    default:  return true;
  }  // clang-format on
}

bool is_offered(Opcode opcode, const Machine& machine) {
  switch (opcode) {  // clang-format off
    using enum Opcode;
    case scale: case exponent: case mantissa: return machine.exponent_ops;
    case rsqrt_estimate: return machine.estimates;
    case library: return machine.library;
    case lane: case team: case sync: return machine.gpu;
    case add_sat: case sub_sat: case uadd_sat: case usub_sat: case average: case count_bits:
    case saturate: case usaturate: case tally: case dot: case add_at: case load_table: case pick:
    case dot_bytes: case dot_halves: case count_nibbles: case pick_bytes: case gather_blocks:
    case shuffle_bytes: return machine.all_widths;
    case upper: return false;
    default: return true;
  }  // clang-format on
}

void verify_kinds(const Program& program, const Instruction& instruction) {
  const std::string_view signature = signature_of(instruction.opcode);
  if (signature.empty()) return;
  const std::span<const ValueId> operands = program.operands_of(instruction);
  ensure(operands.size() + 1 == signature.size(),
         "an instruction lacks an operand, or has too many");
  Kind before = instruction.kind;
  ensure(is_of(signature[0], before, before, before), "an instruction gives the wrong kind");
  for (std::size_t at = 0; at < operands.size(); ++at) {
    const Kind kind = program[operands[at]].kind;
    ensure(is_of(signature[at + 1], kind, instruction.kind, before),
           "an operand is of the wrong kind");
    before = kind;
  }
}

void verify_counts(const Program& program) {
  for (const Instruction& instruction : program.instructions) {
    if (instruction.opcode != Opcode::load && instruction.opcode != Opcode::store) continue;
    const std::int64_t count = program.known(program.operands_of(instruction)[3]).value_or(1);
    ensure(count >= 1 && count <= program.lanes, "an access has no lanes, or too many");
  }
}

void verify_calls(const Program& program) {
  for (const Instruction& instruction : program.instructions) {
    if (instruction.opcode != Opcode::call) continue;
    ensure(instruction.immediate >= 0 && instruction.immediate < std::ssize(program.subroutines),
           "a call names no subroutine");
  }
  for (const Program& subroutine : program.subroutines) {
    ensure(subroutine.lanes == program.lanes, "a subroutine has other lanes than its caller");
    ensure(subroutine.subroutines.empty(), "a subroutine has subroutines");
    for (const Instruction& instruction : subroutine.instructions) {
      const Opcode opcode = instruction.opcode;
      ensure(opcode != Opcode::first_task && opcode != Opcode::end_task &&
                 opcode != Opcode::fail_if && opcode != Opcode::stop_if,
             "a subroutine does what only a stage may");
    }
  }
}

/// Follows the blocks, to see that each value is used only where it is defined.
class Scopes {
 public:
  explicit Scopes(const Program& program)
      : program_(program), block_of_(program.instructions.size()), is_open_(block_of_.size() + 1) {
    is_open_[0] = 1;
  }

  void visit(ValueId id) {
    const Instruction& instruction = program_[id];
    for (const ValueId operand : program_.operands_of(instruction)) {
      ensure(operand >= 0 && operand < id, "a value is used before it is defined");
      if (instruction.opcode == Opcode::result) {
        ensure(program_[operand].opcode == Opcode::carry && block_of_[operand] == closed_,
               "a result is not of the block before it");
      } else {
        ensure(is_open_[block_of_[operand]] != 0, "a value is used outside its block");
      }
    }
    if (opens_block(instruction.opcode)) {
      open_.push_back(id + 1);
      is_open_[id + 1] = 1;
    }
    block_of_[id] = open_.back();
    if (instruction.opcode == Opcode::end) close(instruction);
  }

  [[nodiscard]] bool all_closed() const { return open_.size() == 1; }

 private:
  void close(const Instruction& end) {
    ensure(!all_closed(), "a block ends that never began");
    closed_ = open_.back();
    open_.pop_back();
    is_open_[closed_] = 0;
    ValueId carry = closed_;
    for (const ValueId next : program_.operands_of(end)) {
      ensure(program_[carry].opcode == Opcode::carry && program_[carry].kind == program_[next].kind,
             "a block's end does not match its carries");
      ++carry;
    }
    ensure(program_[carry].opcode != Opcode::carry, "a carry is given no next value");
  }

  // A block is named by the position after its opener, and the whole program is block 0.
  const Program& program_;
  std::vector<ValueId> block_of_;
  std::vector<char> is_open_;
  std::vector<ValueId> open_{0};
  ValueId closed_ = -1;
};

}  // namespace

void verify(const Program& program, const Machine& machine) {
  ensure(program.lanes >= 1 && program.lanes <= (machine.all_widths ? 4 : 1) * machine.lanes,
         "a program has too many lanes");
  const int narrowest = std::min(machine.lane_bytes(program.lanes), 4);
  Scopes scopes(program);
  for (ValueId id = 0; id < std::ssize(program.instructions); ++id) {
    scopes.visit(id);
    verify_kinds(program, program[id]);
    ensure(is_offered(program[id].opcode, machine), "the machine lacks an opcode");
    ensure(program[id].kind == Kind::none || size_of(program[id].kind) >= narrowest,
           "a vector is too narrow for its program");
  }
  ensure(scopes.all_closed(), "a block was left open");
  verify_counts(program);
  verify_calls(program);
  for (const Program& subroutine : program.subroutines) verify(subroutine, machine);
}

}  // namespace kiln::ir
