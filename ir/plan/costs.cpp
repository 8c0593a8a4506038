#include "ir/plan/costs.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <numeric>

#include "ir/plan/widths.hpp"
#include "ir/plan/word_loads.hpp"
#include "ir/program/program.hpp"
#include "ir/program/reading.hpp"

namespace kiln::ir {

namespace {

/// The bytes that an element takes in a register.
int held_bytes(Type type, const Stage& stage) { return size_of(kind_of(type, stage.lane_bytes)); }

/// How many times more registers a vector takes than with the machine's own lanes, or 1.
int growth(int bytes, const Stage& stage) {
  return std::max(std::min(bytes, 4) / stage.lane_bytes, 1);
}

int lanes_of(const Stage& stage, const Machine& machine) {
  return 4 * machine.lanes / stage.lane_bytes;
}

int scattered_cost(const Stage& stage, const Machine& machine) {
  return static_cast<int>(machine.speed.scattered +
                          machine.speed.scattered_a_lane * lanes_of(stage, machine));
}

/// A bool counts as one, since in memory it is a byte.
bool is_narrow_integer(Type element) { return size_of(element) < 4 && !is_float(element); }

Access classify_look_up(const Term& load, DimId lane, const Stage& stage, const Machine& machine) {
  const int registers = growth(size_of(load.type), stage);
  const int scattered = scattered_cost(stage, machine);
  if (!machine.all_widths || load.affine.along(lane).coefficient != 0)
    return {Pattern::scattered, kNoDim, scattered};
  if (const int table = registers_of_table(load, stage, machine); table > 0)
    return {Pattern::table, kNoDim, 2 * table * registers};
  bool has_rows = false;
  for (const Affine::Part& part : load.affine.parts) {
    if (!part.is_dim() || !part.steps_by(size_of(load.type))) continue;
    has_rows = true;
    if (!is_narrow_integer(load.type)) continue;
    const Dim& dim = stage.dims[part.variable];
    if (dim.is_dynamic() || dim.length.constant * size_of(load.type) > 4 ||
        stage.terms[load.operands[0]].free.has(part.variable))
      continue;
    const int words = growth(4, stage);
    const auto each = static_cast<int>(scattered / dim.length.constant);
    return {Pattern::words, part.variable,
            each + tuning::kWordColumnCost * words + 2 * (words - registers)};
  }
  return {Pattern::scattered, kNoDim, (has_rows ? tuning::kRowGatherFactor : 1) * scattered};
}

}  // namespace

Access classify(const Affine& address, Type element, DimId lane, const Stage& stage,
                const Machine& machine) {
  const Affine::Part step = address.along(lane);
  const int size = size_of(element);
  const int registers = growth(size, stage);
  if (step.coefficient == 0) return {Pattern::broadcast};
  if (step.steps_by(size)) return {Pattern::contiguous, kNoDim, registers};
  if (step.formula >= 0 || !machine.shuffles)
    return {Pattern::scattered, kNoDim, scattered_cost(stage, machine)};
  const bool has_bytes = machine.all_widths && is_narrow_integer(element);
  const bool is_dense =
      has_bytes && std::abs(step.coefficient) <= std::int64_t{kDensestRows} * size;
  for (const Affine::Part& part : address.parts) {
    if (part.is_dim() && part.steps_by(size) && part.variable != stage.shared &&
        stage.nominal_length(lane) >= stage.lanes) {
      int cost = stage.nominal_length(part.variable) <= kMaxTileColumns ? tuning::kWholeTileCost
                                                                        : tuning::kShuffleCost;
      if (has_bytes && !is_dense) {
        const std::int64_t side = kMaxTileColumns / held_bytes(element, stage);
        cost = static_cast<int>(tuning::kNarrowTileCost * side /
                                std::min(stage.nominal_length(part.variable), side));
      }
      // Columns of several registers each are too many to hold.
      return {Pattern::tile, part.variable, cost * registers * (has_bytes ? 1 : registers)};
    }
  }
  if (is_dense || (step.coefficient % size == 0 &&
                   std::abs(step.coefficient / size) <= tuning::kWidestShuffle)) {
    return {Pattern::shuffled, kNoDim, tuning::kShuffleCost * registers};
  }
  return {Pattern::scattered, kNoDim, scattered_cost(stage, machine)};
}

Access classify(const Term& load, DimId lane, const Stage& stage, const Machine& machine) {
  if (load.period != 0) return {Pattern::periodic};
  if (picks_bytes(load)) return {Pattern::table};
  if (reads_span(load)) {
    const bool in_blocks = std::bit_cast<SpanLayout>(load.immediate).lanes_of_a_block != 0 &&
                           stage.terms[load.operands[1]].free.has(lane);
    return {Pattern::words, kNoDim,
            in_blocks ? tuning::kShuffleCost * growth(4, stage) : scattered_cost(stage, machine)};
  }
  const bool looks_up = !load.operands.empty() && stage.terms[load.operands[0]].free.has(lane);
  return looks_up ? classify_look_up(load, lane, stage, machine)
                  : classify(load.affine, load.type, lane, stage, machine);
}

bool fits_registers(std::int64_t entries, Type element, const Stage& stage,
                    const Machine& machine) {
  const int bytes = held_bytes(element, stage);
  if (!machine.all_widths || stage.lanes < machine.lanes || (bytes != 1 && bytes != 4))
    return false;
  const std::int64_t most =
      bytes == 1 ? tuning::kMostByteTables : machine.lanes / tuning::kLanesForAWordTable;
  return entries >= 1 && entries <= most * table_length(integer_kind(bytes), machine.lanes);
}

int entries_in_registers(const Term& load, const Stage& stage, const Machine& machine) {
  if (load.kind != TermKind::load || load.operands.size() != 1 ||
      load.immediate != size_of(load.type))
    return 0;
  const Term& index = stage.terms[load.operands[0]];
  if (index.kind != TermKind::check) return 0;
  const Term& length = stage.terms[index.operands[1]];
  if (length.kind != TermKind::constant || !holds(Type::i32, index.range)) return 0;
  const std::int64_t entries =
      std::min(length.immediate, static_cast<std::int64_t>(index.range.high) + 1);
  return fits_registers(entries, load.type, stage, machine) ? static_cast<int>(entries) : 0;
}

int registers_of_table(const Term& load, const Stage& stage, const Machine& machine) {
  const int entries = entries_in_registers(load, stage, machine);
  if (entries == 0) return 0;
  const int each = table_length(integer_kind(held_bytes(load.type, stage)), machine.lanes);
  return static_cast<int>(divide_up(entries, each));
}

bool crowds_cache(const Affine::Part& step, const Stage& stage, const Machine& machine) {
  if (!step.is_dim() || step.formula >= 0) return false;
  const std::int64_t spacing = std::gcd(step.coefficient, machine.l1_way_bytes);
  return spacing >= tuning::kCrowdingBytes &&
         stage.nominal_length(step.variable) > machine.l1_ways * (machine.l1_way_bytes / spacing);
}

int cost_of(const Term& term) {
  const bool wide = size_of(term.type) == 8 || size_of(term.operand_type) == 8;
  switch (term.kind) {
    case TermKind::map:
      return info(term.op).cost * (wide ? tuning::kWideCostFactor : 1);
    case TermKind::index:
      return 1;
    case TermKind::check:
      return tuning::kIndexCheckCost;
    case TermKind::reduce:
      return info(term.reduction).cost;
    case TermKind::scan:  // Each step waits for the last.
      return info(term.reduction).cost + 3;
    default:
      return 0;
  }
}

int cost_of(const Term& term, const Stage& stage) {
  if (term.kind == TermKind::load || term.kind == TermKind::index) return cost_of(term);
  // The positions of a long row are seldom touched.
  if (term.kind == TermKind::reduce && finds_position(term.reduction) &&
      stage.nominal_size(term.bound) >= tuning::kScreenedRow) {
    return cost_of(term) * growth(size_of(stage.terms[term.operands[0]].type), stage);
  }
  const int bytes = held_bytes(term.type, stage);
  const int operand_bytes =
      term.operands.empty() ? bytes : held_bytes(stage.terms[term.operands.back()].type, stage);
  const int registers = growth(std::max(bytes, operand_bytes), stage);
  if (!term.converts() || std::max(bytes, operand_bytes) == 8) {
    // A sum takes in narrow terms as they are.
    const bool sums = term.kind == TermKind::reduce && term.reduction == Reduction::sum;
    return cost_of(term) *
           (sums && term.bound.has(stage.order.back()) ? growth(operand_bytes, stage) : registers);
  }
  const bool widens_load =
      bytes > operand_bytes && stage.terms[term.operands[0]].kind == TermKind::load;
  const int resizing = bytes == operand_bytes ? 0 : registers - (widens_load ? 1 : 0);
  return resizing +
         (is_integer(term.type) && is_integer(term.operand_type) ? 0 : cost_of(term) * registers);
}

int cost_of(const Term& term, DimId lane, const Stage& stage, const Machine& machine) {
  if (term.kind != TermKind::load)
    return (term.free | term.bound).has(lane) ? cost_of(term, stage) : cost_of(term);
  return classify(term, lane, stage, machine).cost;
}

int cost_of_steps(const Loop& loop, const Stage& stage) {
  int cost = static_cast<int>(loop.stores.size() + loop.keeps.size());
  for (const Step& step : loop.steps) {
    cost += step.keep >= 0 ? 1 : std::max(1, cost_of(stage.terms[step.term], stage));
  }
  for (const TermId id : loop.reductions) cost += cost_of(stage.terms[id], stage);
  return cost;
}

int tables_at_once(double bytes) {
  int tables = tuning::kCopies;
  while (tables > 1 && tables * std::abs(bytes) > tuning::kBytesOfTablesAtOnce) tables /= 2;
  return tables;
}

}  // namespace kiln::ir
