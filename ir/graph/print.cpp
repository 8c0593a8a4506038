#include "ir/graph/print.hpp"

#include <fmt/core.h>

#include <vector>

#include "ir/graph/builder.hpp"

namespace kiln::ir {
namespace {

/// The items, each as `show` writes it, with a separator between them.
template <class Items, class Show>
std::string joined(const Items& items, std::string_view separator, const Show& show) {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += separator;
    text += show(item);
  }
  return text;
}

std::string index_text(const AxisSource& source) {
  std::string text = source.offset != 0 || source.step <= 0 ? std::to_string(source.offset) : "";
  for (const auto [axis, step] : source.terms()) {
    if (!text.empty()) text += step < 0 ? " - " : " + ";
    if (std::abs(step) != 1) text += fmt::format("{} * ", std::abs(step));
    text += fmt::format("i{}", axis);
  }
  return text;
}

std::string constant_text(const Node& node) {
  const Number value = Number::from_immediate(node.immediate, node.type);
  if (compute_type(node.type) != Type::f32) return to_string(value);
  return fmt::format("{}", static_cast<float>(value.real()));
}

std::string axes_text(AxisSet axes) {
  InlineVector<std::size_t, kMaxRank> list;
  for (std::size_t axis = 0; axis < kMaxRank; ++axis) {
    if (contains(axes, axis)) list.push_back(axis);
  }
  return joined(list, ", ", [](std::size_t axis) { return fmt::format("i{}", axis); });
}

std::string definition(const Graph& graph, const Node& node, const std::string& operands) {
  const auto immediate = static_cast<std::size_t>(node.immediate);
  switch (node.kind) {
    case NodeKind::input:
      return "input " + graph.inputs[immediate].name;
    case NodeKind::constant:
      return constant_text(node);
    case NodeKind::iota:
      return "i0";
    case NodeKind::map:
      return fmt::format("{}({})", info(node.op).name, operands);
    case NodeKind::view:
      return fmt::format("{}[{}]", operands, joined(graph.views[immediate], ", ", index_text));
    case NodeKind::reshape:
      return fmt::format("reshape({})", operands);
    case NodeKind::gather:
      return fmt::format("gather({}) along i{}", operands, node.axis);
    case NodeKind::concat:
      return fmt::format("concat({}) along i{}", operands, node.axis);
    case NodeKind::splice:
      return fmt::format("splice({}) along i{}", operands, node.axis);
    case NodeKind::pad:
      return fmt::format("pad({}) along i{}, from {}, {}", operands, node.axis, node.immediate,
                         kPadModeNames[static_cast<std::size_t>(node.mode)]);
    case NodeKind::scan:
      return fmt::format("{}({}) along i{}", scan_name(node.reduction, node.immediate), operands,
                         node.axis);
    case NodeKind::scatter:
      return fmt::format("scatter{}({}) along i{}", node.op == Op::add ? "_add" : "", operands,
                         node.axis);
    case NodeKind::sort:
      if (node.reduction == Reduction::argmax) return fmt::format("argtopk({})", operands);
      return fmt::format("{}sort({}) from rank {}", finds_position(node.reduction) ? "arg" : "",
                         operands, node.immediate);
    case NodeKind::reduce:
      break;
  }
  return fmt::format("{}({}) over {}", name_of(node.reduction), operands,
                     axes_text(static_cast<AxisSet>(immediate)));
}

}  // namespace

std::string scan_name(Reduction reduction, std::int64_t flags) {
  return fmt::format("{}{}scan_{}", (flags & Scanning::kExclusive) != 0 ? "exclusive_" : "",
                     (flags & Scanning::kChained) != 0 ? "chained_" : "", name_of(reduction));
}

std::string to_string(Extent extent) {
  return extent.is_symbolic() ? fmt::format("n{}", extent.symbol())
                              : std::to_string(extent.length());
}

std::string to_string(const Shape& shape) {
  if (shape.empty()) return "scalar";
  return joined(shape, "x", [](Extent extent) { return to_string(extent); });
}

std::string to_string(const Graph& graph) {
  const std::vector<int> uses = count_uses(graph);
  std::vector<int> labels(graph.nodes.size());
  const auto label = [&](NodeId id) -> int& { return labels[static_cast<std::size_t>(id)]; };
  const auto name = [&](NodeId id) { return fmt::format("%{}", label(id)); };

  std::string text;
  int next = 0;
  for (NodeId id = 0; id < std::ssize(uses); ++id) {
    if (uses[id] == 0) continue;
    label(id) = next++;
    const Node& node = graph[id];
    text += fmt::format("{}: {} {} = {}\n", name(id), name_of(node.type), to_string(node.shape),
                        definition(graph, node, joined(node.operands, ", ", name)));
  }
  return text + fmt::format("return {}\n", joined(graph.results, ", ", name));
}

}  // namespace kiln::ir
