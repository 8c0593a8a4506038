#include "tests/planner/random_policy.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/schedule/nest.hpp"

namespace kiln::test {
namespace {

using namespace ir;

class RandomPolicy {
 public:
  RandomPolicy(Draft& draft, Random& random)
      : draft_(draft), stage_(draft.stage()), random_(random) {}

  void schedule() {
    for (int round = 0; round < 3 && !stage_.order.empty(); ++round) change_dims();
    while (stage_.pieces > 0 && stage_.piece_dim == kNoDim) attempt(Pieces{any_dim(), coin()});
    if (random_.one_in(4)) attempt(Serialise{stage_.innermost(stage_.parallel)});
    for (int packs = between(0, 4); packs > 0; --packs)
      attempt(Pack{between(0, static_cast<int>(stage_.terms.size()))});
    if (is_gpu()) spread();
    if (!stage_.order.empty() && random_.one_in(3)) attempt(Words{any_dim(), coin()});
    attempt(Lanes{draft_.machine().lanes * random_.pick(std::array{1, 2, 4, 8, 8}) / 2});
    nest();
    if (is_gpu() && !stage_.order.empty() && coin()) attempt(Share{any_dim(), 1 << between(1, 6)});
    attempt(Lanes{16 * between(1, 5)});
    for (const Loop& loop : stage_.body.inner) shape(loop, 1);
    for (const DimId dim : stage_.parallel) {
      if (coin()) attempt(Distribute{dim, between(1, 40)});
    }
    for (int store = 0; store < std::ssize(stage_.stores); ++store) {
      if (random_.one_in(4)) attempt(Stream{store});
    }
  }

 private:
  bool coin() { return random_.one_in(2); }
  [[nodiscard]] bool is_gpu() const { return draft_.machine().gpu; }
  int between(int low, int high) { return static_cast<int>(random_.between(low, high)); }
  DimId any_dim() { return random_.pick(stage_.order); }

  void attempt(Directive directive) {
    if (draft_.allows(directive)) draft_.apply(std::move(directive));
  }

  void change_dims() {
    const auto count = static_cast<int>(stage_.order.size());
    for (int swaps = 0; swaps < count; ++swaps) {
      Reorder reorder{stage_.order};
      std::swap(reorder.order[between(0, count)], reorder.order[between(0, count)]);
      attempt(reorder);
    }
    attempt(Merge{any_dim(), any_dim()});
    attempt(MergeIfPacked{any_dim(), any_dim()});
    if (coin()) attempt(Split{any_dim(), random_.pick(std::array{2, 3, 5, 8, 12, 16, 33, 64})});
  }

  void spread() {
    draft_.apply(Spread{{.threads = random_.pick(std::array{1, 2, 4, 8, 32, 32, 64, 128}),
                         .width = 1 << between(0, 3),
                         .depth = between(1, 4),
                         .is_skewed = random_.one_in(3)}});
  }

  void nest() {
    Nest nest{.lane_dims = {}, .recomputes = is_gpu() && coin()};
    const auto choose = [&](const NestWork& work) {
      std::vector<DimId> choices = {kNoDim};
      for (const DimId dim : work.candidates) choices.push_back(dim);
      return nest.lane_dims.emplace_back(random_.pick(choices));
    };
    nest_loops(stage_, draft_.machine(), choose, nest.recomputes);
    draft_.apply(std::move(nest));
  }

  /// Copies multiply, so few loops of a nest get them.
  void shape(const Loop& loop, int outer_copies) {
    if (is_gpu() && coin()) attempt(Predicate{loop.id});
    if (outer_copies <= 4 && coin()) attempt(Unroll{loop.id, between(2, 9), random_.one_in(3)});
    if (random_.one_in(3)) attempt(Tile{loop.id});
    attempt(Interleave{loop.id, between(1, 9)});
    attempt(Accumulate{loop.id, between(1, loop.unroll + 1), coin(), random_.one_in(4)});
    attempt(Accumulate{loop.id, between(1, loop.unroll + 1), coin(), random_.one_in(4), true});
    for (const Loop& inner : loop.inner) shape(inner, outer_copies * loop.unroll);
  }

  Draft& draft_;
  const Stage& stage_;
  Random& random_;
};

}  // namespace

void schedule_at_random(Draft& draft, Random& random) { RandomPolicy(draft, random).schedule(); }

}  // namespace kiln::test
