#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "ir/fuse/fuse.hpp"
#include "ir/fuse/fuser.hpp"

namespace kiln::ir {
namespace {

int level_of(const Fusion& fusion, const Goal& goal) {
  return fusion.traits[goal.node].level - (goal.content == Content::value ? 0 : 1);
}

/// Takes the goal that no other needs: a node's users have higher levels or numbers, and a result
/// may be a copy of its temporary.
Goal take_last_goal(Fusion& fusion) {
  std::vector<Goal>& goals = fusion.storage.goals;
  const auto last = std::ranges::max_element(goals, {}, [&](const Goal& goal) {
    return std::tuple(level_of(fusion, goal), goal.node, -goal.buffer);
  });
  Goal goal = std::move(*last);
  goals.erase(last);
  return goal;
}

Stage fuse_last_stage(Fusion& fusion) {
  constexpr int kMostStores = 256;
  Goal first = take_last_goal(fusion);
  std::optional<Fuser> fuser(std::in_place, fusion, first);
  while (!fuser->add(first)) fuser.emplace(fusion, first);

  std::vector<Goal>& goals = fusion.storage.goals;
  int stores = 1;
  for (std::size_t at = 0; at < goals.size() && stores < kMostStores;) {
    if (level_of(fusion, goals[at]) != level_of(fusion, first) || !fuser->admits(goals[at])) {
      ++at;
      continue;
    }
    Goal goal = goals[at];  // A copy, since a split adds goals.
    if (fuser->add(goal)) {
      goals.erase(goals.begin() + static_cast<std::ptrdiff_t>(at));
      ++stores;
    } else {
      goals[at] = std::move(goal);
    }
  }
  return std::move(*fuser).finish();
}

}  // namespace

Plan fuse(const Graph& graph, std::span<const Strides> strides, Accuracy accuracy,
          Quantities& quantities) {
  Fusion fusion(graph, strides, accuracy, quantities);
  Plan plan;
  plan.arrays = static_cast<int>(fusion.storage.buffers.size());
  while (!fusion.storage.goals.empty()) plan.stages.push_back(fuse_last_stage(fusion));
  std::ranges::reverse(plan.stages);
  plan.buffers = std::move(fusion.storage.buffers);
  return plan;
}

}  // namespace kiln::ir
