#include <algorithm>
#include <optional>

#include "ir/plan/buffers.hpp"

namespace kiln::ir {
namespace {

struct Lifetime {
  std::size_t first, last;
};

std::vector<std::optional<Lifetime>> find_lifetimes(const Plan& plan) {
  std::vector<std::optional<Lifetime>> lifetimes(plan.buffers.size());
  for (std::size_t at = 0; at < plan.stages.size(); ++at) {
    const auto use = [&](BufferId buffer) {
      if (buffer < plan.arrays) return;
      lifetimes[buffer] = {lifetimes[buffer].value_or(Lifetime{at, at}).first, at};
    };
    for (const Term& term : plan.stages[at].terms) use(term.buffer);
    for (const Store& store : plan.stages[at].stores) use(store.buffer);
  }
  return lifetimes;
}

}  // namespace

Quantity place_temporaries(Plan& plan, Quantities& quantities) {
  if (std::ssize(plan.buffers) == plan.arrays) return {};
  const std::vector<std::optional<Lifetime>> lifetimes = find_lifetimes(plan);
  std::vector<BufferId> waiting;
  for (BufferId id = plan.arrays; id < std::ssize(lifetimes); ++id) {
    if (lifetimes[id]) waiting.push_back(id);
  }
  std::ranges::sort(waiting, {},
                    [&](BufferId id) { return std::pair(lifetimes[id].value().first, id); });

  // A temporary takes over the place of one that is dead and was large enough.
  struct Place {
    Quantity offset, bytes;
    std::size_t busy_until;
  };
  std::vector<Place> places;
  Quantity total;
  for (const BufferId id : waiting) {
    Buffer& buffer = plan.buffers[id];
    const Lifetime lifetime = lifetimes[id].value();
    auto place = std::ranges::find_if(places, [&](const Place& p) {
      return p.busy_until < lifetime.first && p.bytes.formula == buffer.bytes.formula &&
             p.bytes.constant >= buffer.bytes.constant;
    });
    if (place == places.end()) {
      place = places.insert(place, {total, buffer.bytes, 0});
      total = quantities.sum(total, buffer.bytes);
    }
    place->busy_until = lifetime.last;
    buffer.offset = place->offset;
  }
  return total;
}

}  // namespace kiln::ir
