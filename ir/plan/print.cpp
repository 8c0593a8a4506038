#include "ir/plan/print.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <string_view>

#include "ir/graph/print.hpp"
#include "ir/plan/costs.hpp"
#include "ir/plan/neighbours.hpp"
#include "ir/plan/word_loads.hpp"

namespace kiln::ir {
namespace {

std::string quantity_text(Quantity quantity, const Plan& plan) {
  if (quantity.is_constant()) return fmt::format("{}", quantity.constant);
  const Formula& formula = plan.launch.formulas[quantity.formula];
  if (formula.kind == Formula::Kind::extent) return fmt::format("n{}", formula.a.constant);
  return fmt::format("q{}", quantity.formula);
}

std::string_view name_of(Formula::Kind kind) {
  switch (kind) {  // clang-format off
    case Formula::Kind::extent:   return "extent";
    case Formula::Kind::stride:   return "stride";
    case Formula::Kind::sum:      return "sum";
    case Formula::Kind::product:  return "product";
    case Formula::Kind::quotient: return "divide_up";
    case Formula::Kind::maximum:  return "max";
    case Formula::Kind::minimum:  return "min";
    case Formula::Kind::equal:    return "equal";
    case Formula::Kind::ring:     return "ring";
  }  // clang-format on
  return "";
}

std::string formula_text(const Formula& formula, const Plan& plan) {
  return fmt::format("{}({}, {})", name_of(formula.kind), quantity_text(formula.a, plan),
                     quantity_text(formula.b, plan));
}

std::string accumulation_text(const Accumulation& how) {
  std::string text;
  if (how.ways > 1) text += fmt::format(", {} ways", how.ways);
  if (how.stops) text += ", until it is known";
  if (how.run > 0)
    text += fmt::format(", {}runs of {}", how.compensates ? "compensated " : "", how.run);
  return how.folds_exactly ? text + ", folded exactly" : text;
}

std::string buffer_name(BufferId id, const Plan& plan, const Graph& graph) {
  const auto inputs = static_cast<int>(graph.inputs.size());
  if (id >= plan.arrays) return fmt::format("temp{}", id - plan.arrays);
  if (id >= inputs) return graph.results.size() == 1 ? "out" : fmt::format("out{}", id - inputs);
  // The name is the user's, and ends up in comments of the assembly.
  std::string name = graph.inputs[id].name;
  std::ranges::replace_if(name, [](char c) { return c < ' ' || c > '~' || c == '\\'; }, '?');
  return name;
}

std::string ring_text(BufferId id, const Plan& plan) {
  for (const Pipeline& pipeline : plan.pipelines) {
    for (const Ring& ring : pipeline.rings) {
      if (ring.buffer == id) return fmt::format(", of which a ring holds {}", ring.bytes);
    }
  }
  return "";
}

std::string_view symbol_of(Op op) {
  constexpr std::array<std::pair<Op, std::string_view>, 16> kSymbols = {{
      {Op::add, "+"},
      {Op::subtract, "-"},
      {Op::multiply, "*"},
      {Op::divide, "/"},
      {Op::floor_divide, "//"},
      {Op::remainder, "%"},
      {Op::power, "**"},
      {Op::less, "<"},
      {Op::less_equal, "<="},
      {Op::equal, "=="},
      {Op::not_equal, "!="},
      {Op::bitwise_and, "&"},
      {Op::bitwise_or, "|"},
      {Op::bitwise_xor, "^"},
      {Op::left_shift, "<<"},
      {Op::right_shift, ">>"},
  }};
  const auto* found = std::ranges::find(kSymbols, op, &std::pair<Op, std::string_view>::first);
  return found == kSymbols.end() ? "" : found->second;
}

std::string constant_text(const Term& term) {
  if (!is_float(term.type)) return fmt::format("{}", term.immediate);
  const auto value = std::bit_cast<double>(term.immediate);
  return term.type == Type::f64 ? fmt::format("{}", value)
                                : fmt::format("{}", static_cast<float>(value));
}

std::string_view remark_on(const Access& access) {
  switch (access.pattern) {  // clang-format off
    case Pattern::periodic:  return "  # a repeating pattern";
    case Pattern::shuffled:  return "  # whole vectors, shuffled";
    case Pattern::tile:      return "  # tiles, transposed in registers";
    case Pattern::table:     return "  # a table in registers";
    case Pattern::words:     return "  # lane by lane, a row at once";
    case Pattern::scattered: return "  # lane by lane";
    default:                 return "";
  }  // clang-format on
}

std::string sort_text(const Sort& sort, const Plan& plan, const Graph& graph) {
  if (sort.only_halves()) {
    return fmt::format("  cut each row of {} into {} parts, for a sort  # in C++\n",
                       buffer_name(sort.result, plan, graph), 2 << sort.round);
  }
  return fmt::format("  {} = {}sort({}): {} from rank {}, of {} rows of {}  # in C++\n",
                     buffer_name(sort.result, plan, graph), sort.gives_positions ? "arg" : "",
                     buffer_name(sort.keys, plan, graph), quantity_text(sort.count, plan),
                     sort.first, quantity_text(sort.rows, plan), quantity_text(sort.length, plan));
}

class StagePrinter {
 public:
  StagePrinter(const Plan& plan, const Stage& stage, const Request& request, std::string& out)
      : plan_(plan),
        stage_(stage),
        machine_(request.machine),
        text_(plan, stage, request),
        out_(out) {}

  void print(const Loop& loop, DimSet open, DimId lane, std::size_t depth) {
    if (loop.dim != kNoDim) {
      print(loop.before, lane, depth);
      line(depth++, text_.header(loop));
      open |= {loop.dim};
      if (loop.lanes) lane = loop.dim;
    }
    for (const Loop& inner : loop.inner) print(inner, open, lane, depth);
    for (const Prefetch& prefetch : loop.prefetches) line(depth, text_.prefetch(prefetch));
    print(loop.steps, lane, depth);
    for (const TermId id : loop.reductions) {
      if (stage_.terms[id].bound.within(open)) line(depth, text_.feed(id));
    }
    for (const int id : loop.keeps) line(depth, text_.keep(id));
    for (const int id : loop.stores) {
      const Store& store = stage_.stores[id];
      const Access access =
          classify(store.address, plan_.buffers[store.buffer].element, lane, stage_, machine_);
      const bool is_single = stage_.scatters_along(store, lane);
      const std::string_view remark = remark_on(is_single ? Access{Pattern::scattered} : access);
      line(depth, text_.store(store), store.streams ? "  # past the cache" : remark);
    }
  }

 private:
  void print(const std::vector<Step>& steps, DimId lane, std::size_t depth) {
    for (const Step& step : steps) {
      const Term& term = stage_.terms[step.term];
      if (term.kind == TermKind::constant) continue;
      const bool loads = stage_.loads(step);
      Access access = loads ? classify(term, lane, stage_, machine_) : Access{Pattern::contiguous};
      if (loads && neighbours_of(term, lane, stage_, machine_)) access.pattern = Pattern::tile;
      line(depth, text_.step(step), remark_on(access));
    }
  }

  void line(std::size_t depth, std::string_view text, std::string_view remark = "") {
    out_ += fmt::format("{:{}}{}{}\n", "", 2 * depth, text, remark);
  }

  const Plan& plan_;
  const Stage& stage_;
  const Machine& machine_;
  StageText text_;
  std::string& out_;
};

}  // namespace

std::string StageText::dim(DimId id) const {
  return fmt::format("i{}", std::ranges::find(stage_.order, id) - stage_.order.begin());
}

std::string StageText::header(const Loop& loop) const {
  const Dim& range = stage_.dims[loop.dim];
  std::string text = fmt::format("for {} in {}", dim(loop.dim), quantity_text(range.length, plan_));
  if (range.counter != kNoDim) {
    text += fmt::format(", {} for each {}", range.span.constant, dim(range.counter));
  } else if (range.is_blocked()) {
    text += fmt::format(", {} a {}", quantity_text(range.span, plan_),
                        loop.dim == stage_.piece_dim ? "piece" : "task");
  }
  if (const auto& bounds = stage_.live.bounds; loop.dim == stage_.live.dim && !bounds.empty())
    text += fmt::format(", live from {} to {}", name(bounds[0]), name(bounds[1]));
  if (stage_.in_sequence.has(loop.dim)) text += ", in sequence";
  if (loop.lanes) text += fmt::format(", {} lanes x {}", stage_.lanes, loop.unroll);
  if (!loop.lanes && loop.unroll > 1) text += fmt::format(", {} at once", loop.unroll);
  if (loop.is_register_tile) text += ", into a register tile";
  if (loop.dim == stage_.shared) text += fmt::format(", among {} teams", stage_.team.count);
  return text + accumulation_text(loop.accumulation);
}

std::string StageText::affine(const Affine& affine, std::int64_t unit) const {
  std::string text;
  const auto append = [&](std::int64_t coefficient, const std::string& factors) {
    if (coefficient < 0) text += text.empty() ? "-" : " - ";
    if (coefficient >= 0 && !text.empty()) text += " + ";
    const double size = std::abs(static_cast<double>(coefficient)) / static_cast<double>(unit);
    text += size == 1 && !factors.empty() ? factors.substr(1) : fmt::format("{}{}", size, factors);
  };
  for (const Affine::Part& part : affine.parts) {
    std::string factors =
        part.formula < 0 ? "" : fmt::format("*{}", quantity_text({.formula = part.formula}, plan_));
    if (part.variable == Affine::kPiece) factors += "*piece";
    if (part.is_dim()) factors += fmt::format("*{}", dim(part.variable));
    append(part.coefficient * (part.formula < 0 ? 1 : unit), factors);
  }
  if (affine.constant != 0 || text.empty()) append(affine.constant, "");
  return text;
}

std::string StageText::element(BufferId buffer, const Affine& address) const {
  return fmt::format("{}[{}]", buffer_name(buffer, plan_, request_.graph),
                     affine(address, size_of(plan_.buffers[buffer].element)));
}

std::string StageText::name(TermId id) const {
  const Term& term = stage_.terms[id];
  return term.kind == TermKind::constant ? constant_text(term) : fmt::format("t{}", id);
}

std::string StageText::definition(const Term& term) const {
  std::string operands;
  for (const TermId operand : term.operands)
    operands += (operands.empty() ? "" : ", ") + name(operand);
  switch (term.kind) {
    case TermKind::constant:
      return constant_text(term);
    case TermKind::index:
      return affine(term.affine, 1);
    case TermKind::check:
      return fmt::format("checked_index({})", operands);
    case TermKind::checked:
      return name(term.operands[0]);
    case TermKind::reduce:
      if (term.operands.size() == 2 && !finds_position(term.reduction)) {
        operands = fmt::format("{} * {}", name(term.operands[0]), name(term.operands[1]));
      }
      return fmt::format("{}({})", name_of(term.reduction), operands);
    case TermKind::scan:
      return fmt::format("{}({}) along {}", scan_name(term.reduction, term.immediate), operands,
                         dim(term.along));
    case TermKind::placed:
      return fmt::format("{}, {} {} * {} bytes on", name(term.operands[0]),
                         term.op == Op::add ? "added" : "put", name(term.operands[1]),
                         affine(term.affine, 1));
    case TermKind::load: {
      std::string text = element(term.buffer, term.affine);
      if (term.period != 0) text += fmt::format(" with {} % {}", dim(stage_.periodic), term.period);
      if (picks_bytes(term))
        return fmt::format("{} moved by each byte of {}", text, name(term.operands[0]));
      if (reads_span(term)) {
        return fmt::format("{} moved by {} + {} bytes, near {}", text, name(term.operands[0]),
                           name(term.operands[2]), name(term.operands[1]));
      }
      if (!operands.empty())
        text += fmt::format(" moved by {} * {} bytes", operands, term.immediate);
      return text;
    }
    case TermKind::map:
      break;
  }
  if (const std::string_view symbol = symbol_of(term.op); !symbol.empty()) {
    return fmt::format("{} {} {}", name(term.operands[0]), symbol, name(term.operands[1]));
  }
  return fmt::format("{}({})", term.converts() ? name_of(term.type) : info(term.op).name, operands);
}

std::string StageText::kept(int id) const {
  const Keep& keep = stage_.keeps[id];
  std::string dims;
  for (const DimId inner : stage_.order) {
    if (keep.inner.has(inner)) dims += (dims.empty() ? "" : ", ") + dim(inner);
  }
  return fmt::format("{}{}[{}]", keep.in_registers ? "registers" : "scratch", id, dims);
}

std::string StageText::step(const Step& step) const {
  return fmt::format("t{} = {}", step.term,
                     step.keep >= 0 ? kept(step.keep) : definition(stage_.terms[step.term]));
}

std::string StageText::feed(TermId reduction) const { return step({reduction}); }

std::string StageText::keep(int id) const {
  return fmt::format("{} = {}", kept(id), name(stage_.keeps[id].term));
}

std::string StageText::prefetch(const Prefetch& prefetch) const {
  std::string first = "prefetch " + element(prefetch.buffer, prefetch.address);
  if (prefetch.lines < 2) return first;
  return fmt::format("{}, {} lines {} bytes apart", first, prefetch.lines, prefetch.pitch);
}

std::string StageText::store(const Store& store) const {
  return fmt::format("{} {}{}{}= {}", element(store.buffer, store.address),
                     store.held ? "held " : "", store.compensation >= 0 ? "compensated " : "",
                     store.combines.empty() ? "" : name_of(store.reduction), name(store.value));
}

std::string to_string(const Plan& plan, const Request& request) {
  std::string text;
  for (int id = 0; id < std::ssize(plan.launch.formulas); ++id) {
    const Formula& formula = plan.launch.formulas[id];
    if (formula.kind != Formula::Kind::extent && formula.kind != Formula::Kind::ring)
      text += fmt::format("q{} = {}\n", id, formula_text(formula, plan));
  }
  for (BufferId id = plan.arrays; id < std::ssize(plan.buffers); ++id) {
    const Buffer& buffer = plan.buffers[id];
    if (!buffer.offset) continue;
    text += fmt::format("temporary {}: {}, {} bytes{}\n", buffer_name(id, plan, request.graph),
                        name_of(buffer.element), quantity_text(buffer.bytes, plan),
                        ring_text(id, plan));
  }
  for (const Pipeline& pipeline : plan.pipelines) {
    text += fmt::format("stages {} to {} take turns, in {} bands\n", pipeline.first_stage,
                        pipeline.first_stage + pipeline.turns.size() - 1, pipeline.bands);
  }
  for (std::size_t at = 0; at < plan.stages.size(); ++at) {
    const Stage& stage = plan.stages[at];
    const Quantity tasks = plan.launch.stages[at].tasks;
    text += fmt::format("stage {}: {} task{}", at, quantity_text(tasks, plan),
                        tasks == Quantity{1} ? "" : "s");
    if (stage.copied >= 0) text += ", or none in place";
    if (stage.is_on_gpu()) {
      text +=
          fmt::format(", teams of {} threads with {} x {} {}lanes each", stage.team.threads,
                      stage.team.depth, stage.team.width, stage.team.is_skewed ? "skewed " : "");
    }
    if (stage.scratch_bytes != Quantity{}) {
      text += fmt::format(", {} bytes of scratch a {}", quantity_text(stage.scratch_bytes, plan),
                          stage.is_on_gpu() ? "task" : "thread");
    }
    text += '\n';
    if (stage.sort) text += sort_text(*stage.sort, plan, request.graph);
    StagePrinter(plan, stage, request, text).print(stage.body, {}, kNoDim, 1);
  }
  const auto inputs = static_cast<int>(request.graph.inputs.size());
  for (const auto& [input, result] : plan.launch.in_place) {
    text += fmt::format("{} may replace {} at no cost\n",
                        buffer_name(inputs + result, plan, request.graph),
                        buffer_name(input, plan, request.graph));
  }
  return text;
}

}  // namespace kiln::ir
