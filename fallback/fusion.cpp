#include "fallback/fusion.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace kiln::fallback {
namespace {

using ir::Opcode;
using ir::ValueId;

/// `sum = product + coefficient`, where `product = factors[0] * factors[1]`.
struct Term {
  ValueId product;
  std::array<ValueId, 2> factors;
  std::int64_t coefficient;
};

std::optional<Term> term_of(const ir::Program& program, ValueId sum) {
  if (program[sum].opcode != Opcode::add || !is_float(program[sum].kind)) return std::nullopt;
  ValueId product = program.operands_of(program[sum])[0];
  ValueId constant = program.operands_of(program[sum])[1];
  if (program.known(product)) std::swap(product, constant);
  if (program[product].opcode != Opcode::mul || !program.known(constant)) return std::nullopt;
  const auto factors = program.operands_of(program[product]);
  return Term{product, {factors[0], factors[1]}, program[constant].immediate};
}

/// The loop for `outer` and its operand `position` together, or null.
Handler pair_handler(const ir::Program& program, const ir::Instruction& outer,
                     std::size_t position) {
  const ir::Instruction& inner = program[program.operands_of(outer)[position]];
  if (inner.operand_count != 2) return nullptr;
  const ir::Kind kind = program[program.operands_of(inner)[0]].kind;
  if (!is_float(kind)) return nullptr;
  if (outer.opcode != Opcode::select) {
    return handlers::pair(outer.opcode, position, inner.opcode, kind);
  }
  return position == 0 ? handlers::compare_and_select(inner.opcode, kind) : nullptr;
}

class Planner {
 public:
  explicit Planner(const ir::Program& program)
      : program_(program),
        plan_(program.instructions.size()),
        uses_(plan_.size()),
        chains_(plan_.size()) {
    for (const ir::Instruction& instruction : program.instructions) {
      for (const ValueId operand : program.operands_of(instruction)) ++uses_[operand];
    }
  }

  std::vector<Fusion> run() && {
    // Polynomials first, since pairs would take their terms apart.
    for_each_instruction([&](ValueId id) { extend_polynomial(id); });
    for_each_instruction([&](ValueId id) { pair_up(id); });
    return std::move(plan_);
  }

 private:
  template <class Visit>
  void for_each_instruction(Visit visit) {
    run_start_ = 0;
    for (ValueId id = 0; id < std::ssize(plan_); ++id) {
      if (marks_block(program_[id].opcode)) run_start_ = id + 1;
      if (plan_[id] == Fusion::none) visit(id);
    }
  }

  [[nodiscard]] bool can_absorb(ValueId id, Fusion role) const {
    return id >= run_start_ && uses_[id] == 1 && plan_[id] == role;
  }

  void extend_polynomial(ValueId id) {
    const std::optional<Term> term = term_of(program_, id);
    if (!term || !can_absorb(term->product, Fusion::none)) return;
    plan_[id] = Fusion::polynomial;
    plan_[term->product] = Fusion::absorbed;
    chains_[id] = {1, term->factors};
    for (const std::size_t side : {0U, 1U}) {
      const ValueId before = term->factors[side];
      const ValueId x = term->factors[1 - side];
      const Chain& chain = chains_[before];
      if (can_absorb(before, Fusion::polynomial) && chain.degree < handlers::kMaxDegree &&
          std::ranges::count(chain.variables, x) != 0) {
        plan_[before] = Fusion::absorbed;
        chains_[id] = {chain.degree + 1, {x, x}};
        return;
      }
    }
  }

  void pair_up(ValueId id) {
    const auto operands = program_.operands_of(program_[id]);
    for (std::size_t position = 0; position < std::min<std::size_t>(operands.size(), 2);
         ++position) {
      if (can_absorb(operands[position], Fusion::none) &&
          pair_handler(program_, program_[id], position) != nullptr) {
        plan_[id] = Fusion::pair;
        plan_[operands[position]] = Fusion::absorbed;
        return;
      }
    }
  }

  /// Terms of Horner's rule so far. Either factor of the first might prove to be the variable.
  struct Chain {
    std::size_t degree = 0;
    std::array<ValueId, 2> variables{};
  };

  const ir::Program& program_;
  std::vector<Fusion> plan_;
  std::vector<int> uses_;
  std::vector<Chain> chains_;
  ValueId run_start_ = 0;
};

Fused fuse_pair(const ir::Program& program, const std::vector<Fusion>& plan, ValueId last) {
  const auto operands = program.operands_of(program[last]);
  const std::size_t position = plan[operands[0]] == Fusion::absorbed ? 0 : 1;
  const auto inner = program.operands_of(program[operands[position]]);
  Fused fused{pair_handler(program, program[last], position), {inner[0], inner[1]}, {}};
  for (std::size_t at = 0; at < operands.size(); ++at) {
    if (at != position) fused.operands.push_back(operands[at]);
  }
  return fused;
}

Fused fuse_polynomial(const ir::Program& program, const std::vector<Fusion>& plan, ValueId last) {
  Fused fused;
  ValueId p = last;
  ValueId x = -1;
  do {
    const Term term = term_of(program, p).value();
    fused.coefficients.insert(fused.coefficients.begin(), term.coefficient);
    const bool variable_first = term.factors[0] == x || plan[term.factors[1]] == Fusion::absorbed;
    x = term.factors[variable_first ? 0 : 1];
    p = term.factors[variable_first ? 1 : 0];
  } while (plan[p] == Fusion::absorbed);
  fused.operands = {p, x};
  fused.run = handlers::polynomial(fused.coefficients.size(), program[last].kind);
  return fused;
}

}  // namespace

std::vector<Fusion> plan_fusion(const ir::Program& program) { return Planner(program).run(); }

Fused fuse(const ir::Program& program, const std::vector<Fusion>& plan, ValueId last) {
  return plan[last] == Fusion::pair ? fuse_pair(program, plan, last)
                                    : fuse_polynomial(program, plan, last);
}

}  // namespace kiln::fallback
