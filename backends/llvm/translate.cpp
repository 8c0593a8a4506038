#include "backends/llvm/translate.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "ir/program/executable.hpp"

namespace kiln::llvm_target {
namespace {

using ir::Instruction;
using ir::Kind;
using ir::Opcode;

/// Carries, counters and the status live in stack slots, which LLVM then turns into phis.
class Translator {
 public:
  Translator(const ir::Program& program, LLVMModuleRef module, const char* name)
      : program_(program),
        module_(module),
        write_(module, program.lanes),
        values_(program.instructions.size()),
        slots_(values_.size()),
        function_(declare(name)) {
    for (const ir::Program& subroutine : program.subroutines) {
      const std::string full_name = std::string(name) + "_" + std::to_string(subroutines_.size());
      subroutines_.push_back(Translator(subroutine, module, full_name.c_str()).run());
      LLVMSetLinkage(subroutines_.back(), LLVMInternalLinkage);
    }
  }

  Value run() {
    LLVMPositionBuilderAtEnd(write_, new_block("entry"));
    for (ir::ValueId id = 0; id < std::ssize(values_); ++id) {
      if (program_[id].opcode == Opcode::loop || program_[id].opcode == Opcode::carry) {
        slots_[id] = LLVMBuildAlloca(write_, write_.type_of(program_[id].kind), "");
      }
    }
    failed_ = LLVMBuildAlloca(write_, write_.integer(1), "failed");
    LLVMBuildStore(write_, LLVMConstNull(write_.integer(1)), failed_);
    for (ir::ValueId id = 0; id < std::ssize(values_); ++id) translate(id);
    static_assert(ir::kBadIndex == 1);
    LLVMBuildRet(write_, write_.cast(LLVMZExt, read(failed_), write_.integer(32)));
    return function_;
  }

 private:
  enum Parameter : std::uint8_t { kArguments, kFirstTask, kEndTask, kScratch };

  Value declare(const char* name) {
    std::array parameters{write_.pointer(), write_.integer(64), write_.integer(64),
                          write_.pointer()};
    Value function = LLVMAddFunction(
        module_, name,
        LLVMFunctionType(write_.integer(32), parameters.data(), parameters.size(), 0));
    unsigned at = 0;
    for (const std::string_view label : {"arguments", "first_task", "end_task", "scratch"}) {
      LLVMSetValueName2(LLVMGetParam(function, at++), label.data(), label.size());
    }
    constexpr std::string_view kNoUnwind = "nounwind";
    LLVMAddAttributeAtIndex(
        function, LLVMAttributeFunctionIndex,
        LLVMCreateEnumAttribute(write_.context(),
                                LLVMGetEnumAttributeKindForName(kNoUnwind.data(), kNoUnwind.size()),
                                0));
    // Spills are on the stack, and a large frame must not step over its guard page.
    LLVMAddTargetDependentFunctionAttr(function, "probe-stack", "inline-asm");
    return function;
  }

  void translate(ir::ValueId id) {
    const Instruction& instruction = program_[id];
    in_.clear();
    for (const ir::ValueId operand : program_.operands_of(instruction)) {
      in_.push_back(values_[operand]);
    }
    switch (instruction.opcode) {
      case Opcode::load:
      case Opcode::gather:
        values_[id] = access(write_, instruction, in_)[0];
        break;
      case Opcode::load_tile:
      case Opcode::store:
      case Opcode::stream:
      case Opcode::store_tile:
      case Opcode::prefetch:
        std::ranges::copy(access(write_, instruction, in_), values_.begin() + id + 1);
        break;
      case Opcode::column:
        break;
      case Opcode::fail_if:
        LLVMBuildStore(write_, write_.binary(LLVMOr, read(failed_), any(in_[0])), failed_);
        break;
      case Opcode::stop_if:
        stop_if(in_[0]);
        break;
      case Opcode::call:
        call(subroutines_[instruction.immediate]);
        break;
      case Opcode::loop:
      case Opcode::branch:
        open(id);
        break;
      case Opcode::end:
        close();
        break;
      default:
        values_[id] = define(id);
    }
  }

  Value define(ir::ValueId id) {
    const Instruction& instruction = program_[id];
    switch (instruction.opcode) {
      case Opcode::constant:
        return write_.constant(instruction.kind, instruction.immediate);
      case Opcode::lane_data:
        return write_.constant(instruction.kind, data(instruction).first(program_.lanes));
      case Opcode::argument: {
        Value index = scalar(instruction.immediate);
        Type word = write_.integer(64);
        return LLVMBuildLoad2(
            write_, word,
            LLVMBuildGEP2(write_, word, LLVMGetParam(function_, kArguments), &index, 1, ""), "");
      }
      case Opcode::first_task:
        return LLVMGetParam(function_, kFirstTask);
      case Opcode::end_task:
        return LLVMGetParam(function_, kEndTask);
      case Opcode::scratch:
        return write_.cast(LLVMPtrToInt, LLVMGetParam(function_, kScratch), write_.integer(64));
      case Opcode::table:
        return table(instruction);
      case Opcode::carry:
        return read(slots_[id]);
      case Opcode::result:
        return read(slots_[program_.operands_of(instruction)[0]]);
      default:
        return compute(write_, instruction, program_[program_.operands_of(instruction)[0]].kind,
                       in_);
    }
  }

  Value table(const Instruction& instruction) {
    Type word = write_.integer(64);
    if (data_ == nullptr) {
      std::vector<Value> entries(program_.data.size());
      std::ranges::transform(program_.data, entries.begin(),
                             [&](auto bits) { return scalar(bits); });
      Value array = LLVMConstArray2(word, entries.data(), entries.size());
      data_ = LLVMAddGlobal(module_, LLVMTypeOf(array), "data");
      LLVMSetInitializer(data_, array);
      LLVMSetGlobalConstant(data_, 1);
      LLVMSetLinkage(data_, LLVMPrivateLinkage);
    }
    const auto wide = [&](std::int64_t value) { return write_.constant(Kind::i64, value); };
    Type indices = write_.type_of(Kind::i64);
    Value index = write_.intrinsic("llvm.umin", {indices},
                                   {LLVMBuildIntCast2(write_, in_[0], indices, 0, ""),
                                    wide(std::ssize(data(instruction)) - 1)});
    Value offsets =
        write_.binary(LLVMMul, write_.binary(LLVMAdd, index, wide(instruction.immediate)), wide(8));
    Value bits = LLVMBuildIntCast2(write_, gather(write_, word, data_, offsets),
                                   write_.type_of(integer_for(instruction.kind)), 1, "");
    return write_.cast(LLVMBitCast, bits, write_.type_of(instruction.kind));
  }

  void stop_if(Value address) {
    Type byte = write_.integer(8);
    Value flag =
        LLVMBuildLoad2(write_, byte, write_.cast(LLVMIntToPtr, address, write_.pointer()), "");
    LLVMSetOrdering(flag, LLVMAtomicOrderingMonotonic);
    LLVMSetAlignment(flag, 1);
    LLVMBasicBlockRef stop = new_block("stop");
    LLVMBasicBlockRef proceed = new_block("proceed");
    LLVMBuildCondBr(write_, LLVMBuildIsNull(write_, flag, ""), proceed, stop);
    LLVMPositionBuilderAtEnd(write_, stop);
    LLVMBuildRet(write_, LLVMConstInt(write_.integer(32), ir::kStopped, 0));
    LLVMPositionBuilderAtEnd(write_, proceed);
  }

  void call(Value subroutine) {
    std::array<Value, kScratch + 1> parameters{};
    LLVMGetParams(function_, parameters.data());
    LLVMBuildCall2(write_, LLVMGlobalGetValueType(subroutine), subroutine, parameters.data(),
                   parameters.size(), "");
  }

  void open(ir::ValueId opener) {
    for (ir::ValueId id = opener + 1; program_[id].opcode == Opcode::carry; ++id) {
      LLVMBuildStore(write_, values_[program_.operands_of(program_[id])[0]], slots_[id]);
    }
    const bool is_loop = program_[opener].opcode == Opcode::loop;
    if (is_loop) LLVMBuildStore(write_, in_[0], slots_[opener]);
    const Block& block = blocks_.emplace_back(
        Block{opener, new_block(is_loop ? "loop" : "branch"), new_block("after")});
    LLVMBuildCondBr(write_, is_loop ? less(in_[0], in_[1]) : taken(opener), block.body,
                    block.after);
    LLVMPositionBuilderAtEnd(write_, block.body);
    if (is_loop) values_[opener] = read(slots_[opener]);
  }

  Value taken(ir::ValueId branch) {
    if (program_[program_.operands_of(program_[branch])[0]].kind == Kind::scalar) {
      return less(scalar(0), in_[0]);
    }
    Type flag = write_.integer(1);
    return write_.intrinsic("llvm.expect", {flag}, {any(in_[0]), LLVMConstNull(flag)});
  }

  void close() {
    const Block block = blocks_.back();
    blocks_.pop_back();
    for (std::size_t at = 0; at < in_.size(); ++at) {
      LLVMBuildStore(write_, in_[at], slots_[block.opener + 1 + at]);
    }
    if (const Instruction& opener = program_[block.opener]; opener.opcode == Opcode::loop) {
      Value next = write_.binary(LLVMAdd, values_[block.opener], scalar(opener.immediate));
      LLVMBuildStore(write_, next, slots_[block.opener]);
      LLVMBuildCondBr(write_, less(next, values_[program_.operands_of(opener)[1]]), block.body,
                      block.after);
    } else {
      LLVMBuildBr(write_, block.after);
    }
    LLVMMoveBasicBlockAfter(block.after, LLVMGetInsertBlock(write_));
    LLVMPositionBuilderAtEnd(write_, block.after);
  }

  LLVMBasicBlockRef new_block(const char* name) {
    return LLVMAppendBasicBlockInContext(write_.context(), function_, name);
  }
  Value read(Value slot) { return LLVMBuildLoad2(write_, LLVMGetAllocatedType(slot), slot, ""); }
  Value scalar(std::int64_t value) { return write_.constant(Kind::scalar, value); }
  Value less(Value a, Value b) { return LLVMBuildICmp(write_, LLVMIntSLT, a, b, ""); }
  Value any(Value mask) {
    return write_.intrinsic("llvm.vector.reduce.or", {LLVMTypeOf(mask)}, {mask});
  }
  [[nodiscard]] std::span<const std::int64_t> data(const Instruction& instruction) const {
    return std::span(program_.data).subspan(instruction.immediate);
  }

  struct Block {
    ir::ValueId opener;
    LLVMBasicBlockRef body;
    LLVMBasicBlockRef after;
  };

  const ir::Program& program_;
  LLVMModuleRef module_;
  Writer write_;
  std::vector<Value> values_;
  std::vector<Value> slots_;
  Value function_;
  std::vector<Value> subroutines_;
  Value failed_ = nullptr;
  Value data_ = nullptr;
  std::vector<Value> in_;      ///< The operands of the instruction at hand.
  std::vector<Block> blocks_;  ///< The open ones.
};

}  // namespace

void translate(const ir::Program& program, LLVMModuleRef module, const char* name) {
  Translator(program, module, name).run();
}

}  // namespace kiln::llvm_target
