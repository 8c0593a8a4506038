#include "ir/fuse/serial.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "ir/error.hpp"
#include "ir/fuse/facts.hpp"
#include "ir/fuse/rebuild.hpp"
#include "ir/fuse/scans.hpp"
#include "ir/fuse/scatters.hpp"
#include "ir/fuse/top_k.hpp"

namespace kiln::ir {
namespace {

bool is_serial(const Node& node) {
  return node.kind == NodeKind::scan || node.kind == NodeKind::scatter ||
         node.kind == NodeKind::sort;
}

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

/// For each node, whether each of its elements needs a result of a reduction that no other does.
std::vector<bool> find_costly(const Graph& graph) {
  std::vector<bool> costly;
  for (const Node& node : graph.nodes) {
    const bool passes = node.kind == NodeKind::map || node.kind == NodeKind::reshape ||
                        (node.kind == NodeKind::view && !is_repeated(graph, node));
    const auto is_costly = [&](NodeId operand) -> bool { return costly[operand]; };
    costly.push_back(node.kind == NodeKind::reduce ||
                     (passes && std::ranges::any_of(node.operands, is_costly)));
  }
  return costly;
}

[[noreturn]] void refuse_on_gpu(const std::string& what) {
  throw Error(Error::Kind::target, "the cuda target cannot run " + what + "; use a CPU target");
}

class SerialRewriter {
 public:
  SerialRewriter(const Graph& graph, bool for_gpu, Quantities& quantities)
      : graph_(graph),
        for_gpu_(for_gpu),
        uses_(count_uses(graph)),
        moved_(find_moved(graph, uses_)),
        costly_(find_costly(graph)),
        cutter_(quantities) {}

  Graph run() && {
    return rebuild(graph_, uses_, cutter_,
                   [&](NodeId id, const Node& node) { return rewrite(id, node); });
  }

 private:
  NodeId rewrite(NodeId id, const Node& node) {
    if (for_gpu_ && is_serial(node)) return on_gpu(node);
    if (node.kind == NodeKind::scan) return scan(id, node);
    if (node.kind == NodeKind::map) return map(id, node);
    if (node.kind == NodeKind::sort && node.reduction == Reduction::argmax) {
      return positions_of_greatest(node.operands[0], node.shape.back(),
                                   costly_[graph_[id].operands[0]], cutter_);
    }
    if (node.kind != NodeKind::scatter) return cutter_.copy(node);
    const bool may_be_in_place = cutter_[node.operands[0]].kind == NodeKind::input &&
                                 std::ranges::count(graph_.results, id) > 0;
    return scatter_on_cpu(node, may_be_in_place, cutter_);
  }

  NodeId scan(NodeId id, const Node& node) {
    const std::optional<Cut> cut = cut_for_scan(node, cutter_);
    if (!cut) return cutter_.scan(node.reduction, node.operands, node.axis, node.immediate);
    const NodeId result = scan_in_pieces(node, *cut, cutter_);
    if (!cut->whole.is_symbolic()) return moved_[id] ? cutter_.stored(result) : result;
    if (uses_[id] == 1) spliced_.emplace(id, *cut);
    return result;
  }

  /// A splice is stored, so a map that is its only user goes beneath it.
  NodeId map(NodeId id, const Node& node) {
    const GraphBuilder::Operands& given = graph_[id].operands;
    const auto* first =
        std::ranges::find_if(given, [&](NodeId operand) { return spliced_.contains(operand); });
    if (first == given.end()) return cutter_.copy(node);
    const Cut cut = spliced_.at(*first);
    const auto part = [&](int which, NodeId (Cutter::*part_of)(NodeId, const Cut&)) {
      Node own = node;
      for (std::size_t at = 0; at < given.size(); ++at) {
        const auto found = spliced_.find(given[at]);
        own.operands[at] = found != spliced_.end() && found->second == cut
                               ? cutter_[node.operands[at]].operands[which]
                               : (cutter_.*part_of)(node.operands[at], cut);
      }
      own.shape = cutter_.shape_of(own.operands[0]);
      return cutter_.copy(own);
    };
    if (uses_[id] == 1) spliced_.emplace(id, cut);
    const NodeId pieces = part(0, &Cutter::pieces_of);
    return cutter_.splice(pieces, part(1, &Cutter::rest_of), cut.axis, cut.whole);
  }

  NodeId on_gpu(const Node& node) {
    if (node.kind == NodeKind::scan) refuse_on_gpu("a scan, such as cumsum");
    if (node.kind == NodeKind::sort) refuse_on_gpu("a sort, top-k or median of long rows");
    if (node.op != Op::add) refuse_on_gpu("scatter, but only scatter_add");
    const Shape shape = cutter_.shape_of(node.operands[2]);
    if (shape[node.axis] != 1 && shape.size() == kMaxRank)
      refuse_on_gpu("a scatter_add of so many axes");
    return scatter_as_sums(node, cutter_);
  }

  const Graph& graph_;
  bool for_gpu_;
  std::vector<int> uses_;
  std::vector<bool> moved_;
  std::vector<bool> costly_;
  Cutter cutter_;
  std::map<NodeId, Cut> spliced_;  ///< The nodes of one use that have become splices.
};

}  // namespace

std::optional<Graph> rewrite_serial_work(const Graph& graph, bool for_gpu, Quantities& quantities) {
  if (std::ranges::none_of(graph.nodes, is_serial)) return std::nullopt;
  return SerialRewriter(graph, for_gpu, quantities).run();
}

}  // namespace kiln::ir
