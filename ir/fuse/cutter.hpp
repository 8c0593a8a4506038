#pragma once

#include <cstdint>
#include <optional>

#include "ir/graph/builder.hpp"
#include "ir/index/quantities.hpp"

namespace kiln::ir {

/// An axis as `count` pieces of one length, and then a rest.
struct Cut {
  int axis;
  Extent whole;
  Extent count;  ///< If it is symbolic, a call may find it 0.
  std::int64_t length;
  Extent rest;  ///< If it is symbolic, it is at least 1.

  static Cut fixed(int axis, std::int64_t whole, std::int64_t count, std::int64_t length) {
    return {axis, whole, count, length, whole - (count * length)};
  }
  friend bool operator==(const Cut&, const Cut&) = default;
};

/// Builds a graph in which some axes are cut into pieces.
class Cutter : public GraphBuilder {
 public:
  explicit Cutter(Quantities& quantities) : quantities_(quantities) {}

  [[nodiscard]] Quantities& quantities() const { return quantities_; }
  [[nodiscard]] Shape shape_of(NodeId id) const { return (*this)[id].shape; }
  /// False for a constant, and for a broadcast along the axis.
  [[nodiscard]] bool varies_along(NodeId id, int axis) const;

  /// Cuts a symbolic axis into as many whole groups of pieces as leave a rest.
  Cut cut_in_groups(int axis, Extent whole, std::int64_t group, std::int64_t length,
                    std::optional<Quantity> most_groups = {});
  Extent one_more(Extent count);
  /// With the pieces along the axis, and a new axis after it that runs through each.
  NodeId pieces_of(NodeId id, const Cut& cut);
  NodeId rest_of(NodeId id, const Cut& cut);

  NodeId narrow(NodeId id, int axis, std::int64_t start, Extent count);
  /// The last element along the axis, which stays.
  NodeId last_along(NodeId id, int axis);
  /// Broadcasts to a shape of the same rank.
  NodeId stretch(NodeId id, const Shape& shape);
  NodeId without_axis(NodeId id, int axis);
  NodeId with_axis(NodeId id, int axis);
  NodeId stored(NodeId id);
  /// 0, 1, 2 … along one axis of a shape.
  NodeId counting(const Shape& shape, int axis, Type type = Type::i32);

 private:
  /// `count` stretches of the axis, `step` apart, with a new axis after it that runs through each.
  NodeId windows(NodeId id, int axis, Extent count, std::int64_t step, Extent length);

  Quantities& quantities_;
};

}  // namespace kiln::ir
