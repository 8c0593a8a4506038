// The k greatest elements of a row lie in the k blocks whose own greatest are greatest, or after
// the last whole block. So one reduction, which fuses with what makes the elements, rules out the
// others.

#include "ir/fuse/top_k.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "ir/graph/keys.hpp"

namespace kiln::ir {
namespace {

/// From the greatest element on.
NodeId keys_of_greatest(NodeId elements, Cutter& cutter) {
  return cutter.map(Op::invert, {tied_keys_of(cutter, elements)});
}

NodeId positions_by_sort(NodeId elements, Extent count, Cutter& cutter) {
  return cutter.sort(Reduction::argmin, keys_of_greatest(elements, cutter), 0, count);
}

std::optional<Cut> cut_into_blocks(const Shape& shape, Extent count, bool is_costly,
                                   Cutter& cutter) {
  const int axis = static_cast<int>(shape.size()) - 1;
  const Extent whole = shape.back();
  if (count.is_symbolic() || shape.size() == kMaxRank) return std::nullopt;
  if (whole.is_symbolic())
    return cutter.cut_in_groups(axis, whole, 1,
                                is_costly ? tuning::kCostlyBlock : tuning::kUsualBlock);
  const std::int64_t share = whole.length() / count.length();
  if (share < tuning::kElementsToRepayBlocks) return std::nullopt;
  // As many candidates as there are blocks, unless those cost much more.
  double length = std::sqrt(share);
  if (is_costly) {
    length = std::min(length, nominal_size(shape) / tuning::kMostCostlyBlocks);
    length = std::max<double>(length, tuning::kCostlyBlock);
  }
  const auto size = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(length)));
  return Cut::fixed(axis, whole.length(), whole.length() / size, size);
}

/// The best `count` blocks, in the row's own order, so that ties still go to the earlier.
NodeId best_blocks(NodeId blocks, Extent count, Cutter& cutter) {
  const int inner = static_cast<int>(cutter[blocks].shape.size()) - 1;
  const NodeId greatest = cutter.reduce(Reduction::max, blocks, AxisSet{1} << inner);
  const NodeId best = positions_by_sort(cutter.without_axis(greatest, inner), count, cutter);
  return cutter.sort(Reduction::min, best, 0, count);
}

/// From places among the elements of the chosen blocks and the rest, to those in the row.
NodeId positions_in_row(NodeId places, NodeId chosen, const Cut& cut, Cutter& cutter) {
  const int axis = cut.axis;
  const Extent count = cutter.shape_of(chosen)[axis];
  // The rest counts as one more block.
  Shape numbers = cutter.shape_of(chosen);
  numbers[axis] = cutter.one_more(cut.count);
  const NodeId rest = cutter.last_along(cutter.counting(numbers, axis, Type::i64), axis);
  const NodeId blocks =
      cutter.splice(cutter.with_axis(chosen, axis + 1), rest, axis, cutter.one_more(count));

  const int bits = std::countr_zero(static_cast<std::uint64_t>(cut.length));
  const NodeId block = cutter.gather(blocks, cutter.map_with(Op::right_shift, places, bits), axis);
  return cutter.map(Op::add, {cutter.map_with(Op::left_shift, block, bits),
                              cutter.map_with(Op::bitwise_and, places, cut.length - 1)});
}

}  // namespace

NodeId positions_of_greatest(NodeId elements, Extent count, bool is_costly, Cutter& cutter) {
  const std::optional<Cut> cut =
      cut_into_blocks(cutter.shape_of(elements), count, is_costly, cutter);
  if (!cut) return positions_by_sort(elements, count, cutter);
  const int axis = cut->axis;
  Quantities& sizes = cutter.quantities();
  // A short dynamic row has fewer blocks than that.
  const Quantity taken = sizes.minimum(sizes.extent(cut->count), sizes.extent(count));
  const Quantity length = sizes.sum(sizes.product(taken, {cut->length}), sizes.extent(cut->rest));

  const NodeId blocks = cutter.pieces_of(elements, *cut);
  const NodeId chosen = best_blocks(blocks, Quantities::as_extent(taken), cutter);
  Shape shape = cutter.shape_of(blocks);
  shape[axis] = Quantities::as_extent(taken);
  const NodeId best =
      cutter.gather(blocks, cutter.stretch(cutter.with_axis(chosen, axis + 1), shape), axis);
  const NodeId best_keys = keys_of_greatest(best, cutter);
  const NodeId candidates =
      cutter.splice(best_keys, keys_of_greatest(cutter.rest_of(elements, *cut), cutter), axis,
                    Quantities::as_extent(length));
  return positions_in_row(cutter.sort(Reduction::argmin, candidates, 0, count), chosen, *cut,
                          cutter);
}

}  // namespace kiln::ir
