#include "ir/fuse/serial.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <vector>

#include "ir/error.hpp"
#include "ir/fuse/rebuild.hpp"
#include "ir/fuse/survey.hpp"
#include "ir/graph/builder.hpp"
#include "ir/index/quantities.hpp"
#include "ir/plan/costs.hpp"

namespace kiln::ir {
namespace {

bool is_serial(const Node& node) { return node.kind == NodeKind::scan || has_own_stages(node); }

/// A dynamic axis is not cut.
std::int64_t fixed_or_one(Extent extent) { return extent.is_symbolic() ? 1 : extent.length(); }

/// For each node, whether something reads it at other places than its own, by way of any maps.
std::vector<bool> find_moved(const Graph& graph, const std::vector<int>& uses) {
  std::vector<bool> moved(graph.nodes.size());
  for (auto id = static_cast<NodeId>(moved.size()); id-- > 0;) {
    const Node& node = graph[id];
    const bool moves = node.kind == NodeKind::map ? moved[id] : node.kind != NodeKind::reduce;
    if (uses[id] == 0 || !moves) continue;
    for (const NodeId operand : node.operands) moved[operand] = true;
  }
  return moved;
}

[[noreturn]] void refuse_on_gpu(const std::string& what) {
  throw Error(Error::Kind::target, "the cuda target cannot run " + what + "; use a CPU target");
}

class SerialRewriter {
 public:
  SerialRewriter(const Graph& graph, bool for_gpu)
      : graph_(graph),
        for_gpu_(for_gpu),
        uses_(count_uses(graph)),
        moved_(find_moved(graph, uses_)) {}

  Graph run() && {
    return rebuild(graph_, uses_, builder_,
                   [&](NodeId id, const Node& node) { return rewrite(id, node); });
  }

 private:
  NodeId rewrite(NodeId id, Node node) {
    if (for_gpu_ && is_serial(node)) return on_gpu(node);
    if (node.kind == NodeKind::scan) return scan(node, moved_[id]);
    if (node.kind != NodeKind::scatter) return builder_.copy(node);
    if (const auto total = scatter_in_pieces(node)) return *total;
    // The result may be the table's own memory, which a bad index must leave as it was.
    if (builder_[node.operands[0]].kind == NodeKind::input &&
        std::ranges::count(graph_.results, id) > 0) {
      node.operands[1] = checked_beforehand(node.operands[1], node.axis, node.shape[node.axis]);
    }
    return builder_.copy(node);
  }

  // Views

  [[nodiscard]] Shape shape_of(NodeId id) const { return builder_[id].shape; }

  NodeId narrow(NodeId id, int axis, std::int64_t start, std::int64_t count) {
    Shape shape = shape_of(id);
    ViewMap sources = identity_sources(shape.size());
    sources[axis].offset = start;
    shape[axis] = count;
    return builder_.view(id, sources, shape);
  }

  /// With `count` pieces of the axis along it, and a new axis after it that runs through each.
  NodeId in_pieces(NodeId id, int axis, std::int64_t count, std::int64_t length) {
    Shape shape = shape_of(id);
    shape[axis] = length;
    shape.insert(shape.begin() + axis, count);
    return builder_.reshape(narrow(id, axis, 0, count * length), shape);
  }

  /// Broadcasts to a shape of the same rank.
  NodeId stretch(NodeId id, const Shape& shape) {
    ViewMap sources = identity_sources(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape_of(id)[axis] == 1) sources[axis] = {};
    }
    return builder_.view(id, sources, shape);
  }

  NodeId without_axis(NodeId id, int axis) {
    Shape shape = shape_of(id);
    shape.erase(shape.begin() + axis);
    return builder_.reshape(id, shape);
  }

  NodeId with_axis(NodeId id, int axis) {
    Shape shape = shape_of(id);
    shape.insert(shape.begin() + axis, 1);
    return builder_.reshape(id, shape);
  }

  NodeId stored(NodeId id) {
    Node node = builder_[id];
    if (node.kind == NodeKind::view || node.operands.empty()) return id;
    node.is_stored = true;
    return builder_.copy(node);
  }

  /// 0, 1, 2 … along one axis of a shape.
  NodeId counting(const Shape& shape, int axis) {
    return builder_.view(builder_.iota(shape[axis]), {{axis, 1, 0}}, shape);
  }

  // Scans

  /// One pass finds what each piece does to a state, a scan of those finds the state before each
  /// piece, and a second pass runs the pieces side by side.
  NodeId scan(const Node& node, bool is_moved) {
    const int axis = node.axis;
    const std::int64_t whole = fixed_or_one(node.shape[axis]);
    if (whole < tuning::kShortestCutScan || node.shape.size() == kMaxRank ||
        nominal_size(node.shape) >= tuning::kEnoughScans * static_cast<double>(whole)) {
      return builder_.scan(node.reduction, node.operands, axis, node.immediate);
    }
    // About as many pieces as each has elements, which fill an odd number of cache lines.
    constexpr std::int64_t kLine = 16;
    const std::int64_t root = std::llround(std::sqrt(whole));
    const std::int64_t length = std::min((root / kLine | 1) * kLine, tuning::kLongestScanPiece);
    const std::int64_t count = whole / length;

    GraphBuilder::Operands pieces;
    for (const NodeId operand : node.operands)
      pieces.push_back(in_pieces(operand, axis, count, length));
    Node chain = chain_of(node, pieces);
    if ((chain.immediate & ~node.immediate & Scanning::kChained) != 0)
      chain.operands.back() = factors_with_nans(chain, pieces.back());
    const NodeId starts = stored(scan(chain, true));
    pieces[0] = stretch(with_axis(starts, axis + 1), shape_of(pieces[1]));
    Shape shape = node.shape;
    shape[axis] = count * length;
    NodeId result =
        builder_.reshape(builder_.scan(node.reduction, pieces, axis + 1, node.immediate), shape);

    if (const std::int64_t left = whole - count * length; left > 0) {
      GraphBuilder::Operands last = {narrow(starts, axis, count - 1, 1)};
      GraphBuilder::Operands rest = {-1};
      for (std::size_t at = 1; at < node.operands.size(); ++at) {
        last.push_back(narrow(chain.operands[at], axis, count - 1, 1));
        rest.push_back(narrow(node.operands[at], axis, whole - left, left));
      }
      rest[0] = stretch(after_step(chain, last), shape_of(rest[1]));
      result =
          builder_.concat(result, builder_.scan(node.reduction, rest, axis, node.immediate), axis);
    }
    return is_moved ? stored(result) : result;
  }

  /// The reduction of each piece, which runs along the axis `inner`.
  NodeId of_each_piece(Reduction reduction, NodeId pieces, int inner) {
    return without_axis(stored(builder_.reduce(reduction, pieces, AxisSet{1} << inner)), inner);
  }

  /// A chain takes a factor of 0 or infinity for a product that vanished or overflowed, and leaves
  /// a state of infinity or 0 as it is. If the piece has such an element, its factor must be NaN.
  NodeId factors_with_nans(const Node& chain, NodeId elements) {
    const auto filled = [&](double value) {
      return builder_.constant(Number::of_real(value), chain.type, chain.shape);
    };
    const NodeId states = builder_.map(Op::abs, {stored(scan(chain, true))});
    const NodeId sizes = builder_.map(Op::abs, {elements});
    NodeId factors = chain.operands.back();
    const auto spoil = [&](double state, Reduction extreme, double element) {
      const NodeId found = of_each_piece(extreme, sizes, chain.axis + 1);
      const NodeId has_state = builder_.map(Op::equal, {states, filled(state)});
      const NodeId has_element = builder_.map(Op::equal, {found, filled(element)});
      const NodeId meet = builder_.map(Op::bitwise_and, {has_state, has_element});
      factors = builder_.map(Op::where, {meet, filled(NAN), factors});
    };
    spoil(HUGE_VAL, Reduction::min, 0);
    // A `linear_scan` also runs each piece from 0, which finds this NaN.
    if (chain.reduction == Reduction::prod) spoil(0, Reduction::max, HUGE_VAL);
    return factors;
  }

  /// The exclusive scan whose steps are whole pieces.
  Node chain_of(const Node& node, GraphBuilder::Operands pieces) {
    const int inner = node.axis + 1;
    Node chain = node;
    const bool multiplies = node.reduction == Reduction::prod || pieces.size() > 2;
    chain.immediate =
        Scanning::kExclusive | (multiplies && is_float(node.type) ? Scanning::kChained : 0);
    chain.operands[0] = without_axis(narrow(pieces[0], inner, 0, 1), inner);
    chain.shape = shape_of(chain.operands[0]);
    if (pieces.size() == 2) {
      chain.operands[1] = of_each_piece(node.reduction, pieces[1], inner);
      return chain;
    }
    // A piece takes a state to a multiple of it, plus where it would take 0.
    const Shape shape = shape_of(pieces[1]);
    pieces[0] = builder_.constant({}, node.type, shape);
    const NodeId from_zero =
        builder_.scan(node.reduction, pieces, inner, node.immediate & Scanning::kChained);
    const NodeId last =
        builder_.constant(Number::of_integer(shape[inner].length() - 1), Type::i32, shape);
    const NodeId is_last = builder_.map(Op::equal, {counting(shape, inner), last});
    chain.operands[1] = of_each_piece(
        Reduction::sum, builder_.map(Op::where, {is_last, from_zero, pieces[0]}), inner);
    chain.operands[2] = of_each_piece(Reduction::prod, pieces[2], inner);
    return chain;
  }

  /// The state after one step of a chain, which is the second of an exclusive scan.
  NodeId after_step(const Node& chain, GraphBuilder::Operands operands) {
    if ((chain.immediate & Scanning::kChained) == 0)
      return builder_.scan(chain.reduction, operands, chain.axis, 0);
    Shape shape = shape_of(operands[0]);
    shape[chain.axis] = 2;
    for (NodeId& operand : operands) operand = stretch(operand, shape);
    return narrow(builder_.scan(chain.reduction, operands, chain.axis, chain.immediate), chain.axis,
                  1, 1);
  }

  // Scatters

  /// The shape of a table with `length` elements on the axis, in which the indices can look up.
  [[nodiscard]] Shape table_for(NodeId indices, int axis, Extent length) const {
    Shape shape = shape_of(indices);
    shape[axis] = length;
    return shape;
  }

  /// The same indices, once an earlier stage has failed the call if any is out of range.
  NodeId checked_beforehand(NodeId indices, int axis, Extent length) {
    const Node node = builder_[indices];
    Shape distinct = node.shape;
    if (node.kind == NodeKind::view || node.kind == NodeKind::constant)
      distinct = Shape(distinct.size());
    if (node.kind == NodeKind::view) {
      for (const AxisSource& source : builder_.graph().views[node.immediate]) {
        for (const AxisSource::Term term : source.terms())
          distinct[term.axis] = node.shape[term.axis];
      }
    }
    const NodeId each = builder_.view(indices, identity_sources(distinct.size()), distinct);
    // Adding a zero that they look up changes nothing, but has them checked.
    const NodeId zeros = builder_.constant({}, node.type, table_for(each, axis, length));
    const NodeId checked = builder_.map(Op::add, {each, builder_.gather(zeros, each, axis)});
    return stretch(stored(checked), node.shape);
  }

  /// Many additions to a small table: each piece of them gets a table of its own.
  std::optional<NodeId> scatter_in_pieces(const Node& node) {
    const int axis = node.axis;
    const Shape shape = shape_of(node.operands[1]);
    const std::int64_t whole = fixed_or_one(shape[axis]);
    const double updates = nominal_size(shape);
    const double entries = nominal_size(node.shape);
    const double tasks = std::min(updates / tuning::kUpdatesOfATask, tuning::kMostTasksOfTables);
    const double wanted = std::min({updates / (tuning::kUpdatesToRepayATable * entries),
                                    tasks * tables_at_once(entries * size_of(node.type)),
                                    static_cast<double>(whole)});
    if (node.op != Op::add || wanted < 2 || shape.size() == kMaxRank ||
        std::ranges::any_of(node.shape, &Extent::is_symbolic)) {
      return std::nullopt;
    }
    const auto count = static_cast<std::int64_t>(std::bit_floor(static_cast<unsigned>(wanted)));
    const std::int64_t length = whole / count;
    Shape tables = node.shape;
    tables.insert(tables.begin() + axis, count);
    const NodeId zeros = builder_.constant({}, node.type, tables);
    const NodeId each =
        builder_.scatter(zeros, in_pieces(node.operands[1], axis, count, length),
                         in_pieces(node.operands[2], axis, count, length), axis + 1, true);
    const auto rest = [&](NodeId id) { return narrow(id, axis, count * length, whole % count); };
    const NodeId most =
        without_axis(builder_.reduce(Reduction::sum, each, AxisSet{1} << axis), axis);
    const NodeId all =
        builder_.scatter(most, rest(node.operands[1]), rest(node.operands[2]), axis, true);
    return builder_.map(Op::add, {node.operands[0], all});
  }

  /// Each element of the table sums the updates whose index is its position.
  NodeId on_gpu(const Node& node) {
    if (node.kind == NodeKind::scan) refuse_on_gpu("a scan, such as cumsum");
    if (node.kind == NodeKind::sort) refuse_on_gpu("a sort, top-k or median of long rows");
    if (node.op != Op::add) refuse_on_gpu("scatter, but only scatter_add");
    const int axis = node.axis;
    // This look-up checks the indices, and counts negative ones from the start.
    const NodeId positions = counting(table_for(node.operands[1], axis, node.shape[axis]), axis);
    NodeId indices = builder_.gather(positions, node.operands[1], axis);
    NodeId updates = node.operands[2];
    Shape shape = shape_of(updates);
    if (shape[axis] != 1) {
      if (shape.size() == kMaxRank) refuse_on_gpu("a scatter_add of so many axes");
      indices = with_axis(indices, axis);
      updates = with_axis(updates, axis);
      shape = shape_of(updates);
    }
    shape[axis] = node.shape[axis];
    const NodeId hits = builder_.map(Op::equal, {counting(shape, axis), stretch(indices, shape)});
    const NodeId terms = builder_.map(
        Op::where, {hits, stretch(updates, shape), builder_.constant({}, node.type, shape)});
    const AxisSet picks = ((AxisSet{1} << (shape.size() - node.shape.size())) - 1) << (axis + 1);
    const NodeId sums = builder_.reshape(builder_.reduce(Reduction::sum, terms, picks), node.shape);
    return builder_.map(Op::add, {node.operands[0], sums});
  }

  const Graph& graph_;
  bool for_gpu_;
  std::vector<int> uses_;
  std::vector<bool> moved_;
  GraphBuilder builder_;
};

}  // namespace

std::optional<Graph> rewrite_serial_work(const Graph& graph, bool for_gpu) {
  if (std::ranges::none_of(graph.nodes, is_serial)) return std::nullopt;
  return SerialRewriter(graph, for_gpu).run();
}

}  // namespace kiln::ir
