#include "ir/fuse/scatters.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "ir/plan/costs.hpp"

namespace kiln::ir {
namespace {

/// The shape of a table with `length` elements on the axis, in which the indices can look up.
Shape table_for(Shape indices, int axis, Extent length) {
  indices[axis] = length;
  return indices;
}

/// The same indices, once an earlier stage has failed the call if any is out of range.
NodeId checked_beforehand(NodeId indices, int axis, Extent length, Cutter& cutter) {
  const Node node = cutter[indices];
  Shape distinct = node.shape;
  if (node.kind == NodeKind::view || node.kind == NodeKind::constant)
    distinct = Shape(distinct.size());
  if (node.kind == NodeKind::view) {
    for (const AxisSource& source : cutter.graph().views[node.immediate]) {
      for (const AxisSource::Term term : source.terms())
        distinct[term.axis] = node.shape[term.axis];
    }
  }
  const NodeId each = cutter.view(indices, identity_sources(distinct.size()), distinct);
  // Adding a zero that they look up changes nothing, but has them checked.
  const NodeId zeros = cutter.constant({}, node.type, table_for(distinct, axis, length));
  const NodeId checked = cutter.map(Op::add, {each, cutter.gather(zeros, each, axis)});
  return cutter.stretch(cutter.stored(checked), node.shape);
}

double bytes_of(const Node& node) { return nominal_size(node.shape) * size_of(node.type); }

std::optional<Cut> fixed_cut(const Node& scatter, const Shape& shape) {
  const std::int64_t whole = shape[scatter.axis].length();
  const double updates = nominal_size(shape);
  const double tasks = std::min(updates / tuning::kUpdatesOfATask, tuning::kMostTasksOfTables);
  const double wanted =
      std::min({updates / (tuning::kUpdatesToRepayATable * nominal_size(scatter.shape)),
                tasks * tables_at_once(bytes_of(scatter)), static_cast<double>(whole)});
  if (wanted < 2) return std::nullopt;
  const auto count = static_cast<std::int64_t>(std::bit_floor(static_cast<unsigned>(wanted)));
  return Cut::fixed(scatter.axis, whole, count, whole / count);
}

/// The pieces have a fixed length, so a call makes only as many tables as its updates repay.
Cut dynamic_cut(const Node& scatter, const Shape& shape, Cutter& cutter) {
  const int group = tables_at_once(bytes_of(scatter));
  const double least = tuning::kUpdatesToRepayATable * nominal_size(scatter.shape);
  const Shape row = table_for(shape, scatter.axis, 1);
  const double updates = std::max(least, tuning::kUpdatesOfATask / group);
  const auto length = static_cast<std::int64_t>(std::ceil(updates / nominal_size(row)));
  // Other symbolic axes may turn out much shorter than planned.
  std::optional<Quantity> most;
  if (std::ranges::any_of(row, &Extent::is_symbolic)) {
    Quantities& sizes = cutter.quantities();
    Quantity all{1};
    for (const Extent extent : shape) all = sizes.product(all, sizes.extent(extent));
    most = sizes.sum(sizes.quotient(all, {static_cast<std::int64_t>(least) * group}), {-1});
  }
  return cutter.cut_in_groups(scatter.axis, shape[scatter.axis], group, length, most);
}

std::optional<Cut> cut_for_tables(const Node& scatter, bool may_be_in_place, Cutter& cutter) {
  const Shape shape = cutter.shape_of(scatter.operands[1]);
  if (scatter.op != Op::add || shape.size() == kMaxRank ||
      std::ranges::any_of(scatter.shape, &Extent::is_symbolic)) {
    return std::nullopt;
  }
  if (!shape[scatter.axis].is_symbolic()) return fixed_cut(scatter, shape);
  // Summing the tables passes over every element, however few the updates are.
  const double most = may_be_in_place ? tuning::kBytesOfTablesAtOnce : tuning::kLargestOwnTable;
  if (bytes_of(scatter) > most) return std::nullopt;
  return dynamic_cut(scatter, shape, cutter);
}

NodeId scatter_in_pieces(const Node& scatter, const Cut& cut, bool may_be_in_place,
                         Cutter& cutter) {
  const int axis = cut.axis;
  const NodeId indices = scatter.operands[1];
  const NodeId updates = scatter.operands[2];
  Shape tables = scatter.shape;
  tables.insert(tables.begin() + axis, cut.count);
  const NodeId each =
      cutter.scatter(cutter.constant({}, scatter.type, tables), cutter.pieces_of(indices, cut),
                     cutter.pieces_of(updates, cut), axis + 1, true);
  const NodeId most =
      cutter.without_axis(cutter.reduce(Reduction::sum, each, AxisSet{1} << axis), axis);
  const auto with_rest = [&](NodeId table) {
    return cutter.scatter(table, cutter.rest_of(indices, cut), cutter.rest_of(updates, cut), axis,
                          true);
  };
  const auto with_table = [&](NodeId sums) {
    return cutter.map(Op::add, {scatter.operands[0], sums});
  };
  // In place, every index must have been checked before the table changes.
  return may_be_in_place ? with_table(with_rest(most)) : with_rest(with_table(most));
}

}  // namespace

NodeId scatter_on_cpu(Node scatter, bool may_be_in_place, Cutter& cutter) {
  if (const std::optional<Cut> cut = cut_for_tables(scatter, may_be_in_place, cutter))
    return scatter_in_pieces(scatter, *cut, may_be_in_place, cutter);
  if (may_be_in_place) {
    scatter.operands[1] =
        checked_beforehand(scatter.operands[1], scatter.axis, scatter.shape[scatter.axis], cutter);
  }
  return cutter.copy(scatter);
}

NodeId scatter_as_sums(const Node& scatter, Cutter& cutter) {
  const int axis = scatter.axis;
  NodeId updates = scatter.operands[2];
  Shape shape = cutter.shape_of(updates);
  // This look-up checks the indices, and counts negative ones from the start.
  const NodeId positions = cutter.counting(table_for(shape, axis, scatter.shape[axis]), axis);
  NodeId indices = cutter.gather(positions, scatter.operands[1], axis);
  if (shape[axis] != 1) {
    indices = cutter.with_axis(indices, axis);
    updates = cutter.with_axis(updates, axis);
    shape = cutter.shape_of(updates);
  }
  shape[axis] = scatter.shape[axis];
  const NodeId hits =
      cutter.map(Op::equal, {cutter.counting(shape, axis), cutter.stretch(indices, shape)});
  const NodeId terms = cutter.map(
      Op::where, {hits, cutter.stretch(updates, shape), cutter.constant({}, scatter.type, shape)});
  const AxisSet picks = ((AxisSet{1} << (shape.size() - scatter.shape.size())) - 1) << (axis + 1);
  const NodeId sums = cutter.reshape(cutter.reduce(Reduction::sum, terms, picks), scatter.shape);
  return cutter.map(Op::add, {scatter.operands[0], sums});
}

}  // namespace kiln::ir
