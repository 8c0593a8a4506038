#include <algorithm>
#include <cstdlib>
#include <limits>

#include "ir/fuse/fuser.hpp"

namespace kiln::ir {
namespace {

std::int64_t magnitude(const Affine::Part& part) {
  return part.formula >= 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(part.coefficient);
}

}  // namespace

void order_dims(Stage& stage, std::span<const Buffer> buffers) {
  const std::size_t count = stage.dims.size();
  std::vector<double> outside(count * count);  // The bytes that would have one dim outside another.
  const auto vote = [&](const Affine& address, double element_bytes) {
    const double bytes = element_bytes * stage.nominal_size(address.dims());
    for (const Affine::Part& a : address.parts) {
      for (const Affine::Part& b : address.parts) {
        if (a.is_dim() && b.is_dim() && magnitude(a) > magnitude(b)) {
          outside[a.variable * count + b.variable] += bytes;
        }
      }
    }
  };
  for (const Term& term : stage.terms) {
    if (term.kind == TermKind::load) vote(term.affine, size_of(term.type));
  }
  for (const Store& store : stage.stores)
    vote(store.address, tuning::kStoreTraffic * size_of(buffers[store.buffer].element));

  for (DimId dim = 0; dim < static_cast<DimId>(count); ++dim) {
    const auto is_inside = [&](DimId other) {
      return outside[dim * count + other] > outside[other * count + dim];
    };
    stage.order.insert(std::ranges::find_if(stage.order, is_inside), dim);
  }
  stage.move_outermost(stage.parallel);
}

}  // namespace kiln::ir
