#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "ir/machine.hpp"
#include "ir/schedule/schedule.hpp"

namespace kiln::ir {

/// A stage while it is scheduled. A policy looks at it, and can change it only through `apply`.
class Draft {
 public:
  Draft(Stage& stage, std::vector<Buffer>& buffers, const Machine& machine, Quantities& quantities);

  [[nodiscard]] const Stage& stage() const { return stage_; }
  [[nodiscard]] std::span<const Buffer> buffers() const { return buffers_; }
  [[nodiscard]] const Machine& machine() const { return machine_; }
  /// What has been applied so far.
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }

  /// Whether the directive may come next, and leaves the stage's values as they are.
  [[nodiscard]] bool allows(const Directive& directive) const;
  /// Throws an internal error unless that is so.
  void apply(Directive directive);

  /// Does what follows from any schedule: bounds the errors of sums, starts the accumulators that
  /// are in memory, and places the keeps.
  Launch::Stage finish() &&;

 private:
  [[nodiscard]] bool is_nested() const { return !loops_.empty(); }
  [[nodiscard]] bool has_loop(LoopId id) const { return id > 0 && id < std::ssize(loops_); }
  /// Whether the loops are not yet nested, and no `Pieces` is still due before that.
  [[nodiscard]] bool is_ready_to_nest() const {
    return !is_nested() && (stage_.pieces == 0 || stage_.piece_dim != kNoDim);
  }
  template <class Kind>
  [[nodiscard]] bool has_applied() const {
    return std::ranges::any_of(
        schedule_, [](const Directive& done) { return std::holds_alternative<Kind>(done); });
  }

  [[nodiscard]] bool is_legal(const Reorder& reorder) const;
  [[nodiscard]] bool is_legal(const Merge& merge) const;
  [[nodiscard]] bool is_legal(const MergeIfPacked& merge) const;
  [[nodiscard]] bool is_legal(const Split& split) const;
  [[nodiscard]] bool is_legal(const Serialise& serialise) const;
  [[nodiscard]] bool is_legal(const Pack& pack) const;
  [[nodiscard]] bool is_legal(const Tile& tile) const;
  [[nodiscard]] bool is_legal(const Pieces& pieces) const;
  [[nodiscard]] bool is_legal(const Nest& nest) const;
  [[nodiscard]] bool is_legal(const Lanes& lanes) const;
  [[nodiscard]] bool is_legal(const Words& words) const;
  [[nodiscard]] bool is_legal(const Unroll& unroll) const;
  [[nodiscard]] bool is_legal(const Interleave& interleave) const;
  [[nodiscard]] bool is_legal(const Accumulate& accumulate) const;
  [[nodiscard]] bool is_legal(const Distribute& distribute) const;
  [[nodiscard]] bool is_legal(const Stream& stream) const;
  [[nodiscard]] bool is_legal(const FetchAhead& fetch) const;
  [[nodiscard]] bool is_legal(const Spread& spread) const;
  [[nodiscard]] bool is_legal(const Predicate& predicate) const;
  [[nodiscard]] bool is_legal(const Share& share) const;

  void perform(const Reorder& reorder) { stage_.order = reorder.order; }
  void perform(const Merge& merge);
  void perform(const MergeIfPacked& merge);
  void perform(const Split& split);
  void perform(const Serialise& serialise);
  void perform(const Pack& pack) { stage_.terms[pack.term].is_packed = true; }
  void perform(const Tile& tile);
  void perform(const Pieces& pieces);
  void perform(const Nest& nest);
  void perform(const Lanes& lanes);
  void perform(const Words& words);
  void perform(const Unroll& unroll);
  void perform(const Interleave& interleave);
  void perform(const Accumulate& accumulate);
  void perform(const Distribute& distribute);
  void perform(const Stream& stream) { stage_.stores[stream.store].streams = true; }
  void perform(const FetchAhead& fetch);
  void perform(const Spread& spread);
  void perform(const Predicate& predicate) { loops_[predicate.loop]->predicated = true; }
  void perform(const Share& share);

  Stage& stage_;
  std::vector<Buffer>& buffers_;
  const Machine& machine_;
  Quantities& quantities_;
  Schedule schedule_;
  std::vector<Loop*> loops_;  ///< By id.
  Quantity tasks_{1};
  bool is_distributed_ = false;
};

/// Makes a stage's schedule.
using Policy = std::function<void(Draft&)>;

}  // namespace kiln::ir
