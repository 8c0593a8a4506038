#include <map>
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
    const std::size_t now = plan.start_of(at);
    const auto use = [&](BufferId buffer) {
      if (buffer < plan.arrays || plan.buffers[buffer].offset) return;  // A ring has its place.
      lifetimes[buffer] = {lifetimes[buffer].value_or(Lifetime{now, now}).first, now};
    };
    for (const Term& term : plan.stages[at].terms) use(term.buffer);
    for (const Store& store : plan.stages[at].stores) use(store.buffer);
    if (const std::optional<Sort>& sort = plan.stages[at].sort) {
      use(sort->keys);
      use(sort->result);
      use(sort->bounds);
    }
  }
  return lifetimes;
}

}  // namespace

Quantity place_temporaries(Plan& plan, Quantities& quantities) {
  if (std::ssize(plan.buffers) == plan.arrays) return {};
  const std::vector<std::optional<Lifetime>> lifetimes = find_lifetimes(plan);
  std::vector<std::vector<BufferId>> born(plan.stages.size());
  std::vector<std::vector<BufferId>> dying(plan.stages.size());
  for (BufferId id = plan.arrays; id < std::ssize(lifetimes); ++id) {
    if (const std::optional<Lifetime>& lifetime = lifetimes[id]) {
      born[lifetime->first].push_back(id);
      dying[lifetime->last].push_back(id);
    }
  }

  // A temporary takes over the place of a dead one of about its size, which grows if it must.
  std::vector<Quantity> place_bytes;
  std::vector<std::size_t> place_of(plan.buffers.size());
  std::multimap<double, std::size_t> vacant;  // By the size of the last to leave.
  for (std::size_t stage = 0; stage < born.size(); ++stage) {
    for (const BufferId id : born[stage]) {
      const Buffer& buffer = plan.buffers[id];
      const auto near = vacant.lower_bound(buffer.nominal_bytes / 2);
      if (near != vacant.end() && near->first <= 2 * buffer.nominal_bytes) {
        place_of[id] = vacant.extract(near).mapped();
        Quantity& bytes = place_bytes[place_of[id]];
        if (bytes != buffer.bytes) bytes = quantities.maximum(bytes, buffer.bytes);
      } else {
        place_of[id] = place_bytes.size();
        place_bytes.push_back(buffer.bytes);
      }
    }
    for (const BufferId id : dying[stage])
      vacant.emplace(plan.buffers[id].nominal_bytes, place_of[id]);
  }

  std::vector<Quantity> offsets(1);
  for (const Quantity bytes : place_bytes) offsets.push_back(quantities.sum(offsets.back(), bytes));
  for (BufferId id = plan.arrays; id < std::ssize(lifetimes); ++id) {
    if (lifetimes[id]) plan.buffers[id].offset = offsets[place_of[id]];
  }
  return offsets.back();
}

}  // namespace kiln::ir
