#include "ir/schedule/sums.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>

#include "ir/program/value.hpp"

namespace kiln::ir {
namespace {

constexpr std::int64_t kEndless = std::numeric_limits<std::int32_t>::max();

int tree_depth(std::int64_t terms) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(terms - 1)));
}

/// The depths that one loop of a sum can be given.
class LoopDepth {
 public:
  LoopDepth(Loop& loop, const Stage& stage) : loop_(&loop), stage_(&stage) {}

  /// With all its turns in one run.
  [[nodiscard]] std::int64_t plain() const { return of_turns(turns()); }
  /// With the shortest runs, added to a compensated total.
  [[nodiscard]] std::int64_t least() const {
    // A ragged loop's tail adds a turn's copies one by one.
    const int tail = stage_->is_ragged(*loop_) ? loop_->unroll - 1 : 0;
    return std::min(plain(), std::max<std::int64_t>(of_turns(1), tail) + kCompensatedDepth);
  }

  /// Takes runs as long as `room` allows, since each costs a few instructions.
  void fit(std::int64_t room) const {
    Accumulation& accumulation = loop_->accumulation;
    if (plain() <= room) return;
    if (least() > room) loop_->unroll = accumulation.ways = 1;
    const std::int64_t longest =
        std::max<std::int64_t>((room - kCompensatedDepth - of_turns(0)) / terms_of_a_turn(), 1);
    // The fewest runs whose totals can simply be added, if there are such.
    for (std::int64_t runs = divide_up(turns(), longest); runs <= room; ++runs) {
      accumulation.run = divide_up(turns(), runs);
      if (runs - (has_tail() ? 0 : 1) + of_turns(accumulation.run) <= room) return;
    }
    accumulation.run = longest;
    accumulation.compensates = true;
  }

 private:
  [[nodiscard]] std::int64_t turns() const {
    const std::optional<std::int64_t> length = stage_->most_in_task(loop_->dim);
    if (!length || stage_->is_ragged(*loop_)) return kEndless;
    return std::min(divide_up(*length, stage_->step_of(*loop_)), kEndless);
  }
  [[nodiscard]] bool has_tail() const {
    const Quantity length = stage_->dims[loop_->dim].length;
    return !length.is_constant() || length.constant % stage_->step_of(*loop_) != 0;
  }
  [[nodiscard]] std::int64_t terms_of_a_turn() const {
    return divide_up(loop_->unroll, loop_->accumulation.ways);
  }
  [[nodiscard]] std::int64_t of_turns(std::int64_t count) const {
    return count * terms_of_a_turn() - 1 + tree_depth(loop_->accumulation.ways);
  }

  Loop* loop_;
  const Stage* stage_;
};

/// Shares a sum's depth among its loops, which come innermost first. The inner ones turn most
/// often, and so get what can be spared.
void share_depth(const Term& sum, std::span<Loop* const> loops, const Stage& stage,
                 std::map<Loop*, std::int64_t>& rooms) {
  std::int64_t spare = sum.depth;
  std::int64_t wanted = 0;
  for (Loop* loop : loops) {
    const LoopDepth depth(*loop, stage);
    spare -= depth.least();
    if (loop != loops[0]) continue;
    wanted = depth.plain() - depth.least();
    if (wanted < tuning::kLongSumTurns) wanted = std::min(wanted, tuning::kWantedRunDepth);
  }
  // Lanes and teams are folded together, after a GPU's thread has added up its own.
  int fold = 0;
  for (const Loop* loop : loops) {
    if (loop->lanes && stage.is_on_gpu()) {
      const Team& team = stage.team;
      const std::int64_t length = stage.most_in_task(loop->dim).value_or(kEndless);
      const std::int64_t runs = divide_up(length, std::int64_t{team.threads} * team.width);
      spare -= tree_depth(std::min(length, std::min<std::int64_t>(runs, team.depth) * team.width));
      fold += tree_depth(std::min<std::int64_t>(divide_up(length, team.width), team.threads));
      continue;
    }
    fold += tree_depth(
        std::min(stage.most_in_task(loop->dim).value_or(kEndless), stage.pitch_of(*loop)));
  }
  const bool exactly = fold > 1 && spare - fold < wanted;
  for (Loop* loop : loops) loop->accumulation.folds_exactly |= exactly && stage.pitch_of(*loop) > 1;
  spare -= exactly ? 1 : fold;
  for (Loop* loop : loops) {
    const LoopDepth depth(*loop, stage);
    const std::int64_t room =
        std::max<std::int64_t>(std::min(depth.least() + spare, depth.plain()),
                               std::min<std::int64_t>(depth.least(), kCompensatedDepth));
    spare -= room - depth.least();
    std::int64_t& agreed = rooms.try_emplace(loop, room).first->second;
    agreed = std::min(agreed, room);
  }
}

}  // namespace

void bound_sum_errors(Stage& stage) {
  std::map<Loop*, std::int64_t> rooms;
  for_each_loop(stage.body, [&](std::span<Loop* const> path) {
    for (const TermId id : path.back()->reductions) {
      const Term& term = stage.terms[id];
      if (term.reduction != Reduction::sum || !is_float(term.type)) continue;
      std::vector<Loop*> loops;
      for (auto loop = path.rbegin(); loop != path.rend(); ++loop) {
        if (term.bound.has((*loop)->dim)) loops.push_back(*loop);
      }
      if (std::ssize(loops) == term.bound.count()) share_depth(term, loops, stage, rooms);
    }
  });
  for (const auto& [loop, room] : rooms) LoopDepth(*loop, stage).fit(room);
}

int depth_of_copies(const Store& store, Path path) {
  std::int64_t copies = 1;
  for (const Loop* loop : path) copies *= store.combines.has(loop->dim) ? loop->unroll : 1;
  const auto ways = std::min<std::int64_t>(copies, kMaxCopies);
  return static_cast<int>(divide_up(copies, ways)) - 1 + tree_depth(ways);
}

}  // namespace kiln::ir
