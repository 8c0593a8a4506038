#include "ir/fuse/sketch.hpp"

#include <algorithm>

namespace kiln::ir {

DimId DimNames::take(Quantity length, int label, DimSet taken) {
  DimId first = kNoDim;
  for (DimId dim = 0; dim < std::ssize(dims_); ++dim) {
    if (dims_[dim].length != length || (taken | in_sequence_).has(dim)) continue;
    if (labels_[dim] == label) return dim;
    if (first == kNoDim) first = dim;
  }
  if (first != kNoDim) return first;
  ensure(dims_.size() < kMaxDims, "a stage has too many dims");
  dims_.push_back({.length = length});
  labels_.push_back(label);
  return static_cast<DimId>(dims_.size()) - 1;
}

double DimNames::nominal_size(DimSet set) const {
  double size = 1;
  for (const DimId id : set) size *= static_cast<double>(dims_[id].nominal());
  return size;
}

bool StageSketch::may_narrow_to(DimSet kept) const {
  return (pieces == 0 || kept.meets(crossed)) && results_of_positions.within(kept);
}

bool StageSketch::has_enough_tasks(DimSet kept, double its_work, Grain grain) const {
  // A reduction with so few rows is split, unless they fit in the cache.
  const double rows = dims.nominal_size(kept);
  if (grain != Grain::cpu) {
    return grain == Grain::whole_rows || rows >= tuning::gpu::kEnoughRows ||
           its_work <= rows * tuning::gpu::kLongRow;
  }
  return rows >= tuning::kEnoughRows || its_work <= rows * tuning::kWorkForOneThread;
}

bool StageSketch::has_room() const {
  return reductions < tuning::kMostReductions && dims.all().size() <= kMaxDims / 2;
}

DimSet Sketch::free_dims(const Index& index) const {
  DimSet dims;
  for (const Affine& position : index) dims |= free_dims(position);
  return dims;
}

DimSet Sketch::free_dims(const Affine& position) const {
  DimSet dims;
  for (const Affine::Part& part : position.parts) {
    if (part.is_dim()) dims |= {part.variable};
    if (part.is_term()) dims |= look_ups[part.variable - Affine::kFirstTerm].dims;
  }
  return dims;
}

bool Sketch::is_gathered(const Affine& position) const {
  return std::ranges::any_of(position.parts, [&](const Affine::Part& part) {
    return part.is_term() && demands[look_ups[part.variable - Affine::kFirstTerm].indices].source !=
                                 Demand::Source::fold;
  });
}

}  // namespace kiln::ir
