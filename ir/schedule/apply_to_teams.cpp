// The directives that only a GPU has.

#include <algorithm>
#include <bit>

#include "ir/schedule/draft.hpp"

namespace kiln::ir {
namespace {

bool is_power_of_two(int number, int most) {
  return number >= 1 && number <= most && std::has_single_bit(static_cast<unsigned>(number));
}

}  // namespace

bool Draft::is_legal(const Spread& spread) const {
  const Team& team = spread.team;
  return machine_.gpu && !is_nested() && is_power_of_two(team.threads, kMostThreads) &&
         is_power_of_two(team.width, kWidestAccess) && team.depth >= 1 && team.count == 1 &&
         team.depth <= machine_.lanes / team.threads / team.width;
}

void Draft::perform(const Spread& spread) {
  stage_.team = spread.team;
  stage_.lanes = spread.team.lanes();
}

bool Draft::is_legal(const Predicate& predicate) const {
  return machine_.gpu && has_loop(predicate.loop) && loops_[predicate.loop]->lanes &&
         loops_[predicate.loop]->unroll == 1 && stage_.periodic == kNoDim;
}

bool Draft::is_legal(const Share& share) const {
  if (!machine_.gpu || !is_nested() || is_distributed_ || stage_.shared != kNoDim) return false;
  const int threads = stage_.team.threads;
  const bool is_own = !stage_.parallel.has(share.dim) || share.dim == stage_.piece_dim;
  const auto has_lanes = [&](const Loop* loop) { return loop->dim == share.dim && loop->lanes; };
  // Teams would need memory of their own for keeps and accumulators.
  return threads <= kWarp && share.teams > 1 &&
         is_power_of_two(share.teams, kMostSharingThreads / threads) && is_own &&
         std::ranges::count(stage_.order, share.dim) == 1 &&
         !(stage_.in_sequence | stage_.counters).has(share.dim) &&
         std::ranges::none_of(loops_, has_lanes) && stage_.keeps.empty() &&
         std::ranges::none_of(stage_.stores, &Store::is_partial);
}

void Draft::perform(const Share& share) {
  stage_.shared = share.dim;
  stage_.team.count = share.teams;
}

}  // namespace kiln::ir
