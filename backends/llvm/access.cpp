#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>

#include "backends/llvm/translate.hpp"

namespace kiln::llvm_target {
namespace {

using ir::Kind;
using ir::Opcode;

/// Elements no farther apart than this are loaded with their gaps, and shuffled.
constexpr int kWidestShuffledStep = 4;

std::optional<std::int64_t> known(Value scalar) {
  if (LLVMIsAConstantInt(scalar) == nullptr) return std::nullopt;
  return LLVMConstIntGetSExtValue(scalar);
}

Value offset_by(const Writer& write, Value address, Value bytes) {
  return LLVMBuildGEP2(write, write.integer(8), address, &bytes, 1, "");
}

Value any_alignment(const Writer& write) { return LLVMConstInt(write.integer(32), 1, 0); }

Value masked_gather(const Writer& write, Type lane, Value addresses, Value mask) {
  Type type = write.vector(lane);
  return write.intrinsic("llvm.masked.gather", {type, LLVMTypeOf(addresses)},
                         {addresses, any_alignment(write), mask, LLVMConstNull(type)});
}

/// Moves elements between lanes and the memory at one address.
class Memory {
 public:
  Memory(const Writer& write, ir::Type element, Value address)
      : write_(write),
        element_(element),
        bytes_(size_of(element)),
        stored_(bytes_ < 4 ? write.integer(8 * bytes_)
                           : LLVMGetElementType(write.type_of(kind_of(element)))),
        address_(address) {}

  [[nodiscard]] Value load(Value stride, Value count) const {
    const std::optional<std::int64_t> step = known(stride);
    const std::optional<std::int64_t> lanes = step == 0 ? 1 : known(count);
    if (step && lanes && *step % bytes_ == 0 && std::abs(*step / bytes_) <= kWidestShuffledStep) {
      return widen(load_and_shuffle(static_cast<int>(*step / bytes_), static_cast<int>(*lanes)));
    }
    if (step != bytes_) return widen(masked_gather(write_, stored_, spread(stride), first(count)));
    Type type = write_.vector(stored_);
    return widen(
        write_.intrinsic("llvm.masked.load", {type, write_.pointer()},
                         {address_, any_alignment(write_), first(count), LLVMConstNull(type)}));
  }

  void store(Value stride, Value count, Value value) const {
    value = narrow(value);
    const std::optional<std::int64_t> step = known(stride);
    const auto lanes = static_cast<int>(known(count).value_or(0));
    if (lanes == 1 || (lanes > 0 && step == bytes_)) {
      store_run(0, write_.shuffle(lanes, [](int at) { return at; }, value));
    } else if (lanes > 0 && step == -bytes_) {
      store_run(std::int64_t{1 - lanes} * bytes_,
                write_.shuffle(lanes, [=](int at) { return lanes - 1 - at; }, value));
    } else {
      Value to = step == bytes_ ? address_ : spread(stride);
      write_.intrinsic(step == bytes_ ? "llvm.masked.store" : "llvm.masked.scatter",
                       {LLVMTypeOf(value), LLVMTypeOf(to)},
                       {value, to, any_alignment(write_), first(count)});
    }
  }

  [[nodiscard]] Value gather(Value offsets) const {
    return widen(llvm_target::gather(write_, stored_, address_, offsets));
  }

  [[nodiscard]] std::vector<Value> load_tile(std::int64_t stride, int columns) const {
    const int lanes = write_.lanes();
    const bool packed = stride == std::int64_t{columns} * bytes_;
    std::vector<Value> rows(packed ? 1 : lanes);
    for (int row = 0; row < std::ssize(rows); ++row) {
      rows[row] = load_run(row * stride, packed ? lanes * columns : columns);
    }
    Value tile = concatenate(std::move(rows));
    std::vector<Value> values(columns);
    for (int column = 0; column < columns; ++column) {
      values[column] =
          widen(write_.shuffle(lanes, [=](int row) { return row * columns + column; }, tile));
    }
    return values;
  }

  void store_tile(std::int64_t stride, std::span<const Value> values) const {
    const int lanes = write_.lanes();
    const int columns = static_cast<int>(values.size());
    const bool packed = stride == std::int64_t{columns} * bytes_;
    std::vector<Value> narrowed(columns);
    std::ranges::transform(values, narrowed.begin(), [&](Value value) { return narrow(value); });
    Value tile = concatenate(std::move(narrowed));
    for (int row = 0; row < (packed ? 1 : lanes); ++row) {
      const auto pick = [=](int at) { return at % columns * lanes + at / columns + row; };
      store_run(row * stride, write_.shuffle(packed ? lanes * columns : columns, pick, tile));
    }
  }

 private:
  [[nodiscard]] Value scalar(std::int64_t value) const {
    return write_.constant(Kind::scalar, value);
  }
  [[nodiscard]] Value spread(Value stride) const {
    return offset_by(write_, address_, write_.ramp(stride));
  }
  /// The mask of the first `count` lanes.
  [[nodiscard]] Value first(Value count) const {
    Type narrow = write_.type_of(Kind::i32);
    return LLVMBuildICmp(write_, LLVMIntSLT, write_.cast(LLVMTrunc, write_.ramp(scalar(1)), narrow),
                         write_.splat(write_.cast(LLVMTrunc, count, write_.integer(32))), "");
  }

  [[nodiscard]] Value load_run(std::int64_t offset, int count) const {
    Value run = LLVMBuildLoad2(write_, LLVMVectorType(stored_, count),
                               offset_by(write_, address_, scalar(offset)), "");
    LLVMSetAlignment(run, 1);
    return run;
  }
  void store_run(std::int64_t offset, Value run) const {
    LLVMSetAlignment(LLVMBuildStore(write_, run, offset_by(write_, address_, scalar(offset))), 1);
  }

  [[nodiscard]] Value load_and_shuffle(int step, int count) const {
    const int lowest = std::min(0, step * (count - 1));
    Value run = load_run(std::int64_t{lowest} * bytes_, std::abs(step) * (count - 1) + 1);
    return write_.shuffle(
        write_.lanes(), [=](int at) { return (at < count ? at * step : 0) - lowest; }, run);
  }

  /// Vectors of one type, end to end, perhaps followed by poison.
  [[nodiscard]] Value concatenate(std::vector<Value> parts) const {
    parts.resize(std::bit_ceil(parts.size()), LLVMGetPoison(LLVMTypeOf(parts[0])));
    for (std::size_t left = parts.size() / 2; left > 0; left /= 2) {
      const auto length = static_cast<int>(2 * LLVMGetVectorSize(LLVMTypeOf(parts[0])));
      for (std::size_t at = 0; at < left; ++at) {
        parts[at] =
            write_.shuffle(length, [](int lane) { return lane; }, parts[2 * at], parts[2 * at + 1]);
      }
    }
    return parts[0];
  }

  [[nodiscard]] Type halves() const {
    return write_.vector(LLVMHalfTypeInContext(write_.context()));
  }
  [[nodiscard]] Value bits(std::int64_t value) const { return write_.constant(Kind::i32, value); }

  [[nodiscard]] Value widen(Value stored) const {
    if (bytes_ >= 4) return stored;
    Type lanes = write_.type_of(kind_of(element_));
    if (element_ == ir::Type::f16) {
      return write_.cast(LLVMFPExt, write_.cast(LLVMBitCast, stored, halves()), lanes);
    }
    Value extended =
        write_.cast(is_signed(element_) ? LLVMSExt : LLVMZExt, stored, write_.type_of(Kind::i32));
    if (element_ != ir::Type::bf16) return extended;
    return write_.cast(LLVMBitCast, write_.binary(LLVMShl, extended, bits(16)), lanes);
  }

  [[nodiscard]] Value narrow(Value lanes) const {
    if (bytes_ >= 4) return lanes;
    Type stored = write_.vector(stored_);
    if (element_ == ir::Type::f16) {
      return write_.cast(LLVMBitCast, write_.cast(LLVMFPTrunc, lanes, halves()), stored);
    }
    return write_.cast(LLVMTrunc, element_ == ir::Type::bf16 ? to_brain_float(lanes) : lanes,
                       stored);
  }

  /// LLVM's own conversion is a call for each lane, or an instruction that flushes subnormals.
  [[nodiscard]] Value to_brain_float(Value floats) const {
    Value all = write_.cast(LLVMBitCast, floats, write_.type_of(Kind::i32));
    Value odd = write_.binary(LLVMAnd, write_.binary(LLVMLShr, all, bits(16)), bits(1));
    Value nudged = write_.binary(LLVMAdd, write_.binary(LLVMAdd, all, bits(0x7FFF)), odd);
    return write_.select(LLVMBuildFCmp(write_, LLVMRealUNO, floats, floats, ""), bits(0x7FC0),
                         write_.binary(LLVMLShr, nudged, bits(16)));
  }

  const Writer& write_;
  ir::Type element_;
  int bytes_;
  Type stored_;
  Value address_;
};

}  // namespace

Value gather(const Writer& write, Type lane, Value origin, Value offsets) {
  return masked_gather(write, lane, offset_by(write, origin, offsets),
                       write.constant(Kind::m32, -1));
}

std::vector<Value> access(const Writer& write, const ir::Instruction& instruction,
                          std::span<const Value> in) {
  const auto scalar = [&](std::int64_t value) { return write.constant(Kind::scalar, value); };
  Value indexed = offset_by(write, write.cast(LLVMIntToPtr, in[0], write.pointer()),
                            write.binary(LLVMMul, in[1], scalar(instruction.scale)));
  Value address = offset_by(write, indexed, scalar(instruction.immediate));
  const Memory memory(write, instruction.element, address);
  switch (instruction.opcode) {
    case Opcode::load:
      return {memory.load(in[2], in[3])};
    case Opcode::gather:
      return {memory.gather(
          write.binary(LLVMMul, LLVMBuildIntCast2(write, in[2], write.type_of(Kind::i64), 1, ""),
                       write.constant(Kind::i64, instruction.columns)))};
    case Opcode::load_tile:
      return memory.load_tile(LLVMConstIntGetSExtValue(in[2]), instruction.columns);
    case Opcode::store:
      memory.store(in[2], in[3], in[4]);
      break;
    case Opcode::stream:  // LLVM bypasses the cache only at addresses known to be aligned.
      memory.store(scalar(size_of(instruction.element)), scalar(write.lanes()), in[2]);
      break;
    case Opcode::store_tile:
      memory.store_tile(LLVMConstIntGetSExtValue(in[2]), in.subspan(3));
      break;
    default: {
      const auto flag = [&](unsigned value) { return LLVMConstInt(write.integer(32), value, 0); };
      write.intrinsic("llvm.prefetch", {write.pointer()},
                      {address, flag(instruction.columns), /*locality=*/flag(3), /*data=*/flag(1)});
    }
  }
  return {};
}

}  // namespace kiln::llvm_target
