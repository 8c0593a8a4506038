#include "ir/lower/polling.hpp"

#include <algorithm>

namespace kiln::ir {

double work_of_iteration(const Loop& loop, const Stage& stage) {
  auto work = static_cast<double>(
      std::max<std::size_t>(loop.steps.size() + loop.reductions.size() + loop.stores.size(), 1));
  for (const Loop& inner : loop.inner) {
    work += static_cast<double>(inner.before.size()) +
            static_cast<double>(stage.most_in_task(inner.dim).value_or(INT64_MAX)) *
                work_of_iteration(inner, stage);
  }
  return work;
}

std::optional<std::int64_t> turns_between_polls(double work_of_turn, std::int64_t turns) {
  if (work_of_turn * static_cast<double>(turns) <= tuning::kWorkBetweenPolls) return std::nullopt;
  return std::max<std::int64_t>(static_cast<std::int64_t>(tuning::kWorkBetweenPolls / work_of_turn),
                                1);
}

}  // namespace kiln::ir
