#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/team.hpp"
#include "ir/type.hpp"

namespace kiln::ir {

/// A position in `Program::instructions`, and the value defined there.
using ValueId = std::int32_t;

/// What a value is. A `scalar` is one 64-bit integer: an address, an index or a count. Integers,
/// floats and masks are vectors of `Program::lanes` lanes of that width. A total is an integer sum
/// that is spread over one register in any way, until `fold` adds it up.
///
/// The kinds from `i8` on need `Machine::all_widths`, and enough lanes to fill a register.
enum class Kind : std::uint8_t {
  none,
  scalar,
  i32,
  i64,
  f32,
  f64,
  m32,
  m64,
  i8,
  i16,
  m8,
  m16,
  t32,
  t64
};

struct KindInfo {
  enum class Class : std::uint8_t { other, integer, floating, mask, total };

  std::string_view name;
  Class of;
  int bytes;
};

inline constexpr auto kKinds = [] {
  using enum KindInfo::Class;
  return std::to_array<KindInfo>({{"", other, 0},
                                  {"scalar", other, 8},
                                  {"i32", integer, 4},
                                  {"i64", integer, 8},
                                  {"f32", floating, 4},
                                  {"f64", floating, 8},
                                  {"m32", mask, 4},
                                  {"m64", mask, 8},
                                  {"i8", integer, 1},
                                  {"i16", integer, 2},
                                  {"m8", mask, 1},
                                  {"m16", mask, 2},
                                  {"t32", total, 4},
                                  {"t64", total, 8}});
}();

constexpr const KindInfo& info(Kind kind) { return kKinds[static_cast<std::size_t>(kind)]; }
/// Bytes in a lane.
constexpr int size_of(Kind kind) { return info(kind).bytes; }
constexpr bool is_integer(Kind kind) { return info(kind).of == KindInfo::Class::integer; }
constexpr bool is_float(Kind kind) { return info(kind).of == KindInfo::Class::floating; }
constexpr bool is_mask(Kind kind) { return info(kind).of == KindInfo::Class::mask; }
constexpr bool is_total(Kind kind) { return info(kind).of == KindInfo::Class::total; }
constexpr bool is_wide(Kind kind) { return kind != Kind::scalar && size_of(kind) == 8; }

constexpr Kind integer_kind(int bytes) {
  return bytes == 4 ? Kind::i32 : bytes == 8 ? Kind::i64 : bytes == 2 ? Kind::i16 : Kind::i8;
}
constexpr Kind mask_kind(int bytes) {
  return bytes == 4 ? Kind::m32 : bytes == 8 ? Kind::m64 : bytes == 2 ? Kind::m16 : Kind::m8;
}
constexpr Kind mask_for(Kind kind) { return mask_kind(size_of(kind)); }
constexpr Kind integer_for(Kind kind) { return integer_kind(size_of(kind)); }

/// The low bits of a number that a lane holds, extended by their sign.
constexpr std::int64_t in_lane(std::int64_t bits, Kind kind) {
  const int unused = 64 - 8 * size_of(kind);
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(bits) << unused) >> unused;
}

/// How lanes hold an element type. An integer is extended, by its sign if it has one, to fill a
/// register, but to no more than 32 bits. A bool may be any mask; in memory it is a `u8`.
constexpr Kind kind_of(Type type, int lane_bytes = 4) {
  if (is_float(type)) return type == Type::f64 ? Kind::f64 : Kind::f32;
  const int bytes = std::max(size_of(type), std::min(lane_bytes, 4));
  return type == Type::boolean ? mask_kind(bytes) : integer_kind(bytes);
}

// X(name), with operands and meaning. Operands have the result's kind unless it says otherwise.
// An ADDRESS is two scalars, base and index, and means base + index * `scale` + `immediate`; the
// index is the constant 0 if there is none. No address need be aligned. No instruction traps.
// clang-format off
#define KILN_OPCODES(X)                                                                            \
  /* Sources. Constants take no register until they must. */                                      \
  X(constant)     /* `immediate` holds the bits of a scalar, or of every lane; a mask's 0 or -1 */ \
  X(lane_data)    /* lane l is `data[immediate + l]`, as for `constant` */                         \
  X(argument)     /* scalar: `arguments[immediate]` */                                             \
  X(first_task) X(end_task) X(scratch) /* scalars: the other parameters of the function */         \
  X(splat)        /* (scalar): in every lane of an i32 (truncated) or i64 */                       \
  X(first_lane)   /* (i32 or i64): scalar, sign-extended */                                        \
  /* Arithmetic on scalars, integers (which wrap) and floats. */                                   \
  X(add) X(sub) X(mul)                                                                             \
  X(div)          /* floats; or scalars, not negative, the second not 0 */                         \
  X(min) X(max)   /* a < b ? a : b and a > b ? a : b, so b if either is NaN; integers signed */    \
  /* Integer vectors. */                                                                           \
  X(umin) X(umax)                                                                                  \
  X(mul_wide)     /* i64: the product of the operands' low halves, unsigned */                     \
  X(umul_high)    /* i32: the upper half of the product, unsigned */                               \
  X(shl) X(shr) X(sar)     /* by each lane's count, unsigned; the width or more shifts all out */  \
  /* Any vector, masks included. */                                                                \
  X(bit_and) X(bit_or) X(bit_xor)                                                                  \
  X(and_not)      /* a & ~b */                                                                     \
  X(select)       /* (mask of the same width, a, b): mask ? a : b */                               \
  /* Floats. The fma family rounds once on every machine. */                                       \
  X(sqrt) X(floor) X(ceil) X(trunc) X(round)                                                       \
  X(fma) X(fms) X(fnma) /* a * b + c, a * b - c and c - a * b */                                   \
  X(round_to_half)      /* f32: the nearest f16, ties to even */                                   \
  /* Comparisons give the mask of their operands' width. Integers are signed but for `ult`. */     \
  X(eq) X(lt) X(le)                                                                                \
  X(ne) X(nle)          /* the negations of `eq` and `le`, so true of NaN */                       \
  X(ult)                /* integers */                                                             \
  X(unordered)          /* floats: either is NaN */                                                \
  /* Changes of kind. */                                                                           \
  X(bitcast)      /* among the integers and floats of one width; or a mask to 0 and -1 */          \
  X(convert)      /* i32 <> i64, f32 <> f64, m32 <> m64, i32 <> f32, i32 <> f64. Signed. A float   \
                     is truncated; NaN or one out of range gives any value. With `wide_converts`,  \
                     also i64 <> f32 and i64 <> f64 */                                             \
  X(uconvert)     /* i32 > i64, unsigned. With `wide_converts`, also any integer <> any float */   \
  /* Only where the `Machine` says so. */                                                          \
  X(scale)        /* a * 2^floor(b), as vscalefps */                                               \
  X(exponent)     /* floor(log2 |a|), as vgetexpps */                                              \
  X(mantissa)     /* |a| scaled into [0.75, 1.5), and NaN if a < 0, as vgetmantps with 0x0B */     \
  X(rsqrt_estimate) /* f32: to 11 bits or more, for normal numbers */                              \
  X(library)      /* (a[, b]): the C library's function for the `Op` in `immediate` */             \
  /* Only on a GPU. There a mask's `branch` is taken thread by thread, `first_lane` needs all      \
     lanes alike, and a `fold` goes `Across(columns)`, its float `min` and `max` keeping NaN. */   \
  X(lane)         /* i32: the number of each lane */                                               \
  X(team)         /* scalar: which of the task's teams this is */                                  \
  X(sync)         /* the team's accesses before it are done before those after it start */         \
  /* Only with `all_widths`. Lanes of 8 and 16 bits also have the integer operations above, but    \
     shift only by constants, and `umul_high` takes i16. `convert` and `uconvert` go between any   \
     two integers, and `convert` between any two masks. */                                         \
  X(add_sat) X(sub_sat) X(uadd_sat) X(usub_sat) /* i8 and i16: the nearest number that fits */     \
  X(average)      /* i8 and i16: (a + b + 1) / 2, unsigned */                                      \
  X(count_bits)   /* integers: those that are set */                                               \
  X(saturate)     /* (a wider i16 or i32, signed): the nearest signed number that fits */          \
  X(usaturate)    /* the same, but the nearest unsigned number */                                  \
  X(tally)        /* (i8): the total of its lanes, unsigned */                                     \
  X(dot)          /* (i16, i16): t32, the total of their products, signed. Totals are constants    \
                     0, are carried and added, and `fold` makes an integer of one */               \
  X(add_at)       /* (a table, an unsigned index of `columns` bytes and an update, each an address \
                     and a constant offset): adds to one `element` of 4 or 8 bytes. If `immediate` \
                     is 1 the update is itself given, as a scalar or as a float's first lane */    \
  X(load_table)   /* (ADDRESS, constant count): i8, i32 or f32, which holds up to `table_length`   \
                     consecutive elements, for `pick` alone */                                     \
  X(pick)         /* (load_table, integer of its width, from 0 to below its count): that one */    \
  X(dot_bytes)    /* i32: the sum of the four products of a's bytes, unsigned, and b's, signed.    \
                     Unless `immediate` is 1, which needs `byte_dots`, each pair's must fit i16 */ \
  X(dot_halves)   /* i32: the same for two signed halves. Here too `immediate` is `byte_dots` */   \
  X(count_nibbles) /* i32: in each byte, which is below 16, the bits that are set */               \
  X(pick_bytes)   /* (scalar, i32): each byte, which is below `immediate`, at most 16, becomes     \
                     that one of the bytes at the address, which the stage does not write */       \
  X(gather_blocks) /* (scalar, i32 offsets, not negative): each four lanes are the 16 bytes at the \
                     address plus the offset in their lane `immediate`, which are not written */   \
  X(shuffle_bytes) /* i32: each byte of b picks one of the 16 that a has in the same four lanes,   \
                     by its low 4 bits; or gives 0 if it is negative */                            \
  X(upper)        /* (a): its lanes from `immediate` to twice that. Only `legalise` makes it */    \
  /* Across lanes. */                                                                              \
  X(fold)         /* (a): all lanes combined, as a fixed balanced tree, by the opcode in           \
                     `immediate` (add mul min max umin umax, or bit_and bit_or, on masks too), in  \
                     every lane */                                                                 \
  /* Memory. `element` is any type but bool. A load widens it to the kind that holds it; a store   \
     truncates an integer and rounds a float to nearest even, keeping NaN. Stride (in bytes) and   \
     count (1 to lanes) are scalars, mostly constants. A load may read the gaps between the        \
     elements that it asks for if its stride is at most 64, and never reads beyond them. */        \
  X(load)         /* (ADDRESS, stride, count): stride 0 broadcasts; other lanes are anything */    \
  X(store)        /* (ADDRESS, stride, count, a) */                                                \
  X(stream)       /* (ADDRESS, a): a whole contiguous store that should bypass the cache */        \
  X(gather)       /* (ADDRESS, i32 or i64 offsets): lane l from ADDRESS + offset l * `columns`,    \
                     which is 1, 2, 4 or 8 here */                                                 \
  X(table)        /* (i32 or i64 of the result's width): `data[immediate + a]` */                  \
  X(load_tile)    /* (ADDRESS, constant stride): lane l reads `columns` (2 or more) consecutive    \
                     elements at ADDRESS + l * stride. That many `column`s follow at once */       \
  X(column)       /* (load_tile): its column `immediate` */                                        \
  X(store_tile)   /* (ADDRESS, constant stride, each column) */                                    \
  X(prefetch)     /* (ADDRESS): any address; for writing if `columns` is 1 */                      \
  X(fail_if)      /* (mask): if any lane is set, the function goes on, and reports `kBadIndex` */  \
  X(stop_if)      /* (scalar): if the byte at that address, which another thread may set, is not   \
                     0, the function returns `kStopped` at once */                                 \
  X(call)         /* runs `subroutines[immediate]` with this function's arguments and scratch */   \
  /* Control. A block is: its opener, n `carry`s, its body, `end` with n operands, n `result`s.    \
     Nothing defined in a block is used after it, but by its `result`s. */                         \
  X(loop)         /* (first, limit): the scalar i, for i = first; i < limit; i += `immediate` */   \
  X(branch)       /* (scalar): runs once if it is positive. (mask): if any lane is set, which is   \
                     rare */                                                                       \
  X(carry)        /* (a): a at first, then what `end` was last given for it */                     \
  X(end)          /* (the next value of each carry) */                                             \
  X(result)       /* (carry): its value after the block */
// clang-format on

enum class Opcode : std::uint8_t {
#define KILN_OPCODE_NAME(name) name,
  KILN_OPCODES(KILN_OPCODE_NAME)
#undef KILN_OPCODE_NAME
};

constexpr bool is_one_of(Opcode opcode, std::initializer_list<Opcode> family) {
  return std::find(family.begin(), family.end(), opcode) != family.end();
}
constexpr bool is_source(Opcode opcode) {
  using enum Opcode;
  return is_one_of(opcode, {constant, lane_data, argument, first_task, end_task, scratch});
}
constexpr bool is_comparison(Opcode opcode) {
  using enum Opcode;
  return is_one_of(opcode, {eq, lt, le, ne, nle, ult, unordered});
}
constexpr bool has_address(Opcode opcode) {
  using enum Opcode;
  return is_one_of(opcode,
                   {load, store, stream, gather, load_tile, store_tile, prefetch, load_table});
}
constexpr bool opens_block(Opcode opcode) {
  return opcode == Opcode::loop || opcode == Opcode::branch;
}
constexpr bool marks_block(Opcode opcode) {
  using enum Opcode;
  return is_one_of(opcode, {loop, branch, carry, end, result});
}

inline constexpr int kMaxTileColumns = 16;
inline constexpr int kMaxGpuTileColumns = 64;

/// The most elements of one `load_table`, on a machine with so many 32-bit lanes in a register.
constexpr int table_length(Kind kind, int machine_lanes) {
  return kind == Kind::i8 ? 16 : machine_lanes;
}

struct Instruction {
  Opcode opcode = Opcode::constant;
  Kind kind = Kind::none;
  Type element = Type::f32;
  std::uint8_t scale = 1;    ///< 1, 2, 4 or 8.
  std::uint8_t columns = 0;  ///< Of a tile. A few other opcodes give it a meaning of their own.
  std::uint16_t operand_count = 0;
  std::int32_t first_operand = 0;  ///< In `Program::operands`.
  std::int32_t note = -1;          ///< In `Program::notes`: the work that this is part of.
  std::int64_t immediate = 0;
};

/// One stage of a kernel, in SSA form, with no dead code: the body of a `StageFunction`.
struct Program {
  int lanes = 0;
  bool slow_gathers = false;  ///< As in its `Machine`.
  std::vector<Instruction> instructions;
  std::vector<ValueId> operands;
  std::vector<std::int64_t> data;  ///< Tables, each entry as a constant's `immediate`.
  std::vector<std::string> notes;  ///< Each one line of printable ASCII. Only dumps have any.
  /// Code that many places share. It has the same lanes, and takes and gives values in memory. It
  /// knows no tasks, and neither fails, stops nor calls.
  std::vector<Program> subroutines;

  /// What only a GPU needs to know.
  struct Grid {
    Team team{};
    std::int64_t most_tasks = 0;
    int failure_argument = -1;               ///< The address at which `fail_if` reports.
    std::vector<std::uint8_t> alignments{};  ///< Of each argument, as `Request` has them.
  };
  Grid grid{};

  const Instruction& operator[](ValueId id) const {
    return instructions[static_cast<std::size_t>(id)];
  }
  [[nodiscard]] std::span<const ValueId> operands_of(const Instruction& instruction) const {
    return {operands.data() + instruction.first_operand, instruction.operand_count};
  }
  /// The bits of a constant, sign-extended.
  [[nodiscard]] std::optional<std::int64_t> known(ValueId id) const {
    if ((*this)[id].opcode != Opcode::constant) return std::nullopt;
    return (*this)[id].immediate;
  }

  /// `inputs` must not point into `operands`, which may move.
  ValueId append(Instruction instruction, std::span<const ValueId> inputs) {
    instruction.first_operand = static_cast<std::int32_t>(operands.size());
    instruction.operand_count = static_cast<std::uint16_t>(inputs.size());
    for (const ValueId input : inputs) operands.push_back(input);
    instructions.push_back(instruction);
    return static_cast<ValueId>(instructions.size()) - 1;
  }
};

/// The program as text, for `kiln dump --emit program`.
std::string to_string(const Program& program);

}  // namespace kiln::ir
