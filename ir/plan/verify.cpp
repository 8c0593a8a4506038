#include "ir/plan/verify.hpp"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ir/error.hpp"
#include "ir/index/indexing.hpp"

namespace kiln::ir {
namespace {

/// The least and the greatest address of an element, if they are known now.
std::optional<Interval> addresses_of(BufferId id, const Plan& plan, const Graph& graph) {
  const Buffer& buffer = plan.buffers[id];
  if (id >= plan.arrays) {
    if (!buffer.bytes.is_constant()) return std::nullopt;
    return Interval{0, buffer.bytes.constant - size_of(buffer.element)};
  }
  const auto inputs = static_cast<int>(graph.inputs.size());
  const Shape& shape =
      id < inputs ? graph.inputs[id].shape : graph[graph.results[id - inputs]].shape;
  Interval bounds{0, 0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].is_symbolic() || !buffer.strides[axis].is_constant()) return std::nullopt;
    bounds.extend(buffer.strides[axis].constant, shape[axis].length());
  }
  return bounds;
}

class StageVerifier {
 public:
  StageVerifier(const Plan& plan, const Stage& stage, const Graph& graph)
      : plan_(plan),
        stage_(stage),
        graph_(graph),
        defined_(stage.terms.size()),
        reduced_(stage.terms.size()),
        filled_(stage.keeps.size()),
        runs_(stage.stores.size()) {}

  void verify() {
    for (TermId id = 0; id < std::ssize(stage_.terms); ++id) verify_term(id);
    for (const Store& store : stage_.stores) {
      ensure(store.address.dims().within(store.dims), "a store's address has a dim that it lacks");
      verify_address(store.buffer, store.address);
    }
    verify_loop(stage_.body, {}, false);
    ensure(std::ranges::count(runs_, 1) == std::ssize(runs_), "a store does not run exactly once");
  }

 private:
  void verify_term(TermId id) const {
    const Term& term = stage_.terms[id];
    DimSet dims = term.affine.dims();
    for (const TermId operand : term.operands) {
      ensure(operand >= 0 && operand < id, "a term comes before its operand");
      dims |= stage_.terms[operand].free;
    }
    ensure(stage_.with_counters(dims).within(term.free | term.bound),
           "a term depends on a dim that it does not name");
    ensure(!term.free.meets(term.bound), "a dim is both free and bound");
    if (term.is_plain_load() && term.period == 0) verify_address(term.buffer, term.affine);
  }

  void verify_address(BufferId buffer, const Affine& address) const {
    Interval reached{address.constant, address.constant};
    for (const Affine::Part& part : address.parts) {
      const Quantity count =
          part.is_dim() ? stage_.dims[part.variable].length : Quantity{stage_.pieces};
      if (part.formula >= 0 || !count.is_constant()) return;
      reached.extend(part.coefficient, count.constant);
    }
    const std::optional<Interval> allowed = addresses_of(buffer, plan_, graph_);
    ensure(!allowed || (reached.low >= allowed->low && reached.high <= allowed->high),
           "an address lies outside its buffer");
  }

  void verify_loop(const Loop& loop, DimSet open, bool has_lanes) {
    const std::size_t scope = in_scope_.size();
    for (const Loop& inner : loop.inner) {
      verify_steps(inner.before, open);
      if (stage_.skips(inner.dim, open)) require(stage_.live.bounds);
      ensure(inner.dim != kNoDim && !open.has(inner.dim), "a loop is inside one over the same dim");
      ensure(inner.unroll >= 1 && !(has_lanes && inner.lanes), "a loop has lanes within lanes");
      path_.push_back(&inner);
      verify_loop(inner, open | DimSet{inner.dim}, has_lanes || inner.lanes);
      path_.pop_back();
      for (const TermId id : inner.reductions) {
        ensure(stage_.terms[id].free.within(open), "a reduction runs outside its own loops");
        if (!stage_.terms[id].bound.meets(open)) define_reduction(id);
      }
    }
    verify_steps(loop.steps, open);
    for (const TermId id : loop.reductions) {
      const Term& term = stage_.terms[id];
      ensure(term.bound.has(loop.dim), "a loop feeds a reduction over another dim");
      if (term.bound.within(open)) require(term.operands);
    }
    for (const int id : loop.keeps) {
      require({&stage_.keeps[id].term, 1});
      filled_[id] = 1;
    }
    for (const int id : loop.stores) {
      ensure(stage_.stores[id].dims == open, "a store is not in its own loops");
      require({&stage_.stores[id].value, 1});
      ++runs_[id];
    }
    for (; in_scope_.size() > scope; in_scope_.pop_back()) --defined_[in_scope_.back()];
  }

  void verify_steps(const std::vector<Step>& steps, DimSet open) {
    for (const Step& step : steps) {
      const Term& term = stage_.terms[step.term];
      ensure(term.free.within(open), "a term is computed outside its loops");
      if (step.keep >= 0) {
        ensure(filled_[step.keep] != 0 && stage_.keeps[step.keep].term == step.term,
               "a keep is read before it is filled");
      } else {
        ensure(term.kind != TermKind::reduce, "a reduction is needed before its loop has run");
        require(term.operands);
        if (term.kind == TermKind::scan) verify_scan(term);
      }
      define(step.term);
    }
  }

  void verify_scan(const Term& scan) const {
    const auto own = std::ranges::find(path_, scan.along, &Loop::dim);
    ensure(!(*own)->lanes && !stage_.dims[scan.along].is_blocked(), "a scan's loop is divided");
    ensure(
        std::all_of(own, path_.end(), [&](const Loop* loop) { return scan.free.has(loop->dim); }),
        "a scan takes a step twice");
  }

  void require(std::span<const TermId> terms) const {
    for (const TermId id : terms) ensure(defined_[id] > 0, "a term is used before it is computed");
  }

  void define_reduction(TermId id) {
    const Term& term = stage_.terms[id];
    const bool may_repeat =
        !depends_on_order(term.reduction, term.type) || term.bound.within(stage_.in_sequence);
    ensure(std::exchange(reduced_[id], 1) == 0 || may_repeat, "a sum is computed in two orders");
    define(id);
  }

  void define(TermId id) {
    ++defined_[id];
    in_scope_.push_back(id);
  }

  const Plan& plan_;
  const Stage& stage_;
  const Graph& graph_;
  std::vector<int> defined_;
  std::vector<TermId> in_scope_;
  std::vector<char> reduced_;
  std::vector<char> filled_;
  std::vector<int> runs_;
  std::vector<const Loop*> path_;
};

}  // namespace

void verify(const Plan& plan, const Graph& graph) {
  std::vector<char> written(plan.buffers.size());
  std::fill_n(written.begin(), graph.inputs.size(), 1);
  for (const Stage& stage : plan.stages) {
    StageVerifier(plan, stage, graph).verify();
    for (const Term& term : stage.terms) {
      ensure(term.kind != TermKind::load || written[term.buffer] != 0,
             "a stage reads what no earlier one wrote");
    }
    for (const Store& store : stage.stores) written[store.buffer] = 1;
    if (stage.sort) written[stage.sort->result] = written[stage.sort->keys];
  }
}

}  // namespace kiln::ir
