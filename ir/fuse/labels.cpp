#include "ir/fuse/labels.hpp"

#include <vector>

namespace kiln::ir {
namespace {

/// A union-find over labels, in which -1 agrees with any.
class Labels {
 public:
  int fresh() { return parents_.emplace_back(static_cast<int>(parents_.size())); }

  int find(int label) {
    while (label >= 0 && parents_[label] != label)
      label = parents_[label] = parents_[parents_[label]];
    return label;
  }

  int unite(int a, int b) {
    if (a < 0 || b < 0) return a < 0 ? b : a;
    return parents_[find(a)] = find(b);
  }

 private:
  std::vector<int> parents_;
};

}  // namespace

void label_axes(const Graph& graph, std::span<Traits> traits) {
  Labels labels;
  for (NodeId id = 0; id < std::ssize(traits); ++id) {
    if (traits[id].uses == 0) continue;
    const Node& node = graph[id];
    AxisLabels& own = traits[id].labels = AxisLabels(node.shape.size(), -1);
    if (node.kind == NodeKind::view) {
      const ViewMap& view = graph.views[node.immediate];
      for (std::size_t axis = 0; axis < view.size(); ++axis) {
        if (view[axis].axis >= 0) own[view[axis].axis] = traits[node.operands[0]].labels[axis];
      }
      continue;
    }
    for (int axis = 0; axis < std::ssize(own); ++axis) {
      if (node.shape[axis] == 1 || node.kind == NodeKind::constant) continue;
      if (node.operands.empty() || node.kind == NodeKind::reshape || has_own_stages(node)) {
        own[axis] = labels.fresh();
        continue;
      }
      for (const NodeId operand : node.operands) {
        const bool is_looked_up =
            node.kind == NodeKind::gather && axis == node.axis && operand != node.operands[1];
        if (!is_looked_up) own[axis] = labels.unite(own[axis], traits[operand].labels[axis]);
      }
    }
  }
  for (Traits& each : traits) {
    for (int& label : each.labels) label = labels.find(label);
  }
}

}  // namespace kiln::ir
