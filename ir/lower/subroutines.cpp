#include "ir/lower/subroutines.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/lower/position.hpp"

namespace kiln::ir {
namespace {

constexpr std::int64_t kMostOperands = 2;
constexpr std::int64_t kWidestLane = 8;

/// Where a call's operands lie, copy by copy. The result replaces the first.
class Mailbox {
 public:
  Mailbox(ProgramBuilder& builder, const Plan& plan, const Stage& stage, Type type)
      : builder_(builder), element_(compute_type(type)) {
    const ValueId scratch = builder.emit(Opcode::scratch, Kind::scalar, {});
    start_ = builder.emit(Opcode::add, Kind::scalar,
                          {scratch, Position(builder, plan).value(stage.scratch_bytes)});
    stride_ = builder.scalar(size_of(element_));
    count_ = builder.scalar(builder.lanes());
  }

  void put(std::size_t operand, const Value& value, std::size_t copies) {
    for (std::size_t copy = 0; copy < copies; ++copy) {
      builder_.store(element_, address(operand, copy), stride_, count_, value[copy]);
    }
  }

  Value get(std::size_t operand, std::size_t copies) {
    Value value{&builder_, {}};
    for (std::size_t copy = 0; copy < copies; ++copy) {
      value.copies.push_back(
          builder_.load(element_, address(operand, copy), stride_, count_, Memory::changing));
    }
    return value;
  }

 private:
  [[nodiscard]] Address address(std::size_t operand, std::size_t copy) const {
    const auto vector = static_cast<std::int64_t>(operand * kMaxCopies + copy);
    return {.base = start_, .displacement = vector * builder_.lanes() * size_of(element_)};
  }

  ProgramBuilder& builder_;
  Type element_;
  ValueId start_;
  ValueId stride_;
  ValueId count_;
};

}  // namespace

std::int64_t bytes_for_calls(const Stage& stage) {
  if (stage.is_on_gpu()) return 0;  // There, memory is too far away to pass values through.
  const std::int64_t count = std::ranges::count_if(stage.terms, [](const Term& term) {
    return term.kind == TermKind::map && math::may_be_long(term.op, term.operand_type);
  });
  if (count <= tuning::kMostWrittenOut) return 0;
  return kMostOperands * std::int64_t{kMaxCopies} * stage.lanes * kWidestLane;
}

Value Subroutines::apply(const math::Call& call, std::span<const Value> operands) {
  if (!shares_ || !math::is_long(call, operands)) return math::apply(call, operands);
  const Signature signature{.op = call.op,
                            .type = call.operand,
                            .operands = operands.size(),
                            .first_copies = operands.front().copies.size(),
                            .last_copies = operands.back().copies.size(),
                            .last_is_number = call.last_is_number && call.op == Op::power};
  const auto [entry, is_new] = numbers_.try_emplace(signature);
  if (is_new) entry->second = builder_.add_subroutine(write(signature, call.accuracy));

  Mailbox mailbox(builder_, plan_, stage_, call.operand);
  for (std::size_t at = 0; at < operands.size(); ++at) {
    mailbox.put(at, operands[at], operands[at].copies.size());
  }
  builder_.call(entry->second);
  return mailbox.get(0, std::max(signature.first_copies, signature.last_copies));
}

Program Subroutines::write(const Signature& signature, Accuracy accuracy) const {
  ProgramBuilder builder(builder_.machine(), builder_.lanes());
  Mailbox mailbox(builder, plan_, stage_, signature.type);
  InlineVector<Value, kMostOperands> operands{mailbox.get(0, signature.first_copies)};
  if (signature.operands > 1) operands.push_back(mailbox.get(1, signature.last_copies));
  const std::array<math::Range, kMostOperands> anything{};
  const math::Call call{.op = signature.op,
                        .result = signature.type,
                        .operand = signature.type,
                        .accuracy = accuracy,
                        .ranges = std::span(anything).first(signature.operands),
                        .last_is_number = signature.last_is_number};
  mailbox.put(0, math::apply(call, operands),
              std::max(signature.first_copies, signature.last_copies));
  return std::move(builder).finish();
}

}  // namespace kiln::ir
