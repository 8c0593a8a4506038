#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph/builder.hpp"
#include "ir/lang/host.hpp"
#include "ir/math/math.hpp"

namespace kiln::ir::lang {

class Tape;

/// A tensor as the user wrote it: a position on the tape.
struct Tensor {
  Tape* tape = nullptr;
  std::int32_t position = -1;

  [[nodiscard]] Type type() const;
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::size_t rank() const { return shape().size(); }
  /// Of the operation that made it, as that was written.
  [[nodiscard]] Tensor operand(std::size_t which) const;
};

/// Builds the graph, and beside it records each operation as it was written, for `grad` to walk.
/// The graph alone would not do: it folds `w[:8][::2]` into one view of `w` and `x * 1` into `x`,
/// and so forgets tensors that a gradient may be taken with respect to.
///
/// A tensor that is made only of numbers, bools and `arange` is *untyped*: it is called `i32` or
/// `f32`, but nobody asked for 32 bits. Where it flows into another type, the tape replays what
/// made it in 64 bits. So `x + arange(n) * 0.1` is as precise as `x`.
class Tape {
 public:
  /// How a record is differentiated. All but `own` are for composite functions whose derivative
  /// is simpler or more exact than that of their parts. `x` is operand 0.
  enum class Rule : std::uint8_t {
    own,         ///< By its kind and operation.
    relu,        ///< It is relu(x).
    alike,       ///< As `x` is, which is another formula with the same slopes.
    layer_norm,  ///< It is that of `x` over the axes in `immediate`. Then come `eps` and the scale.
    squares,     ///< It is the sum of the squares of operand 1, which is `x` less its mean.
    least,       ///< It holds the least elements of `x` along the last axis, in order.
    greatest,    ///< The same for the greatest.
    reshaped,    ///< It is `x` in another shape, by look-ups along a dynamic axis.
    one_of,      ///< It is one of the elements of `x` along the axes in `immediate`.
  };

  struct Record {
    NodeKind kind = NodeKind::constant;
    Op op = Op::add;
    Reduction reduction = Reduction::sum;
    Rule rule = Rule::own;
    bool is_exclusive = false;    ///< Of a scan.
    std::uint32_t immediate = 0;  ///< An axis, axes, or a position in `sources_` or `paddings_`.
    InlineVector<std::int32_t, 3> operands = {};
    NodeId node = 0;
    std::int32_t untyped = -1;  ///< Its position in `untyped_`, if it is untyped.
  };

  explicit Tape(HostProgram& host) : host_(host) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape() = default;

  // As in `GraphBuilder`, but `map` broadcasts its operands.
  Tensor input(Input input);
  Tensor constant(Number value, Type type, const Shape& shape = {});
  /// A number that the host computes for each call.
  Tensor slot(const HostProgram::Slot& slot);
  Tensor iota(Extent count);
  Tensor map(Op op, std::span<const Tensor> operands);
  Tensor convert(Op op, Tensor operand, Type type);
  Tensor view(Tensor operand, const ViewMap& sources, const Shape& shape);
  Tensor reshape(Tensor operand, const Shape& shape);
  Tensor gather(Tensor table, Tensor indices, std::size_t axis);
  Tensor concat(Tensor first, Tensor second, std::size_t axis);
  /// `fill` is for the mode `constant` alone, and has the shape of the result.
  Tensor pad(Tensor operand, const Padding& padding, std::optional<Tensor> fill = {});
  Tensor reduce(Reduction reduction, Tensor operand, AxisSet axes);
  /// From the reduction's identity on. A sum may have `factors`, of the shape of `x`.
  Tensor scan(Reduction reduction, Tensor x, std::optional<Tensor> factors, std::size_t axis,
              bool is_exclusive = false);
  Tensor scatter(Tensor table, Tensor indices, Tensor updates, std::size_t axis, bool adds);
  Tensor sort(Reduction reduction, Tensor keys, std::int64_t first, Extent count);
  /// As in `ir/graph/keys.hpp`. Neither has a gradient.
  Tensor keys(Tensor elements, bool are_tied = false);
  Tensor elements(Tensor keys, Type type);
  /// The same value as `result`, differentiated by `rule`.
  Tensor with_rule(Tensor result, Rule rule, std::initializer_list<Tensor> operands,
                   AxisSet axes = 0);

  /// References last until the next operation.
  const Record& operator[](std::int32_t position) const {
    return records_[static_cast<std::size_t>(position)];
  }
  [[nodiscard]] const Node& node(Tensor tensor) const {
    return builder_[(*this)[tensor.position].node];
  }
  [[nodiscard]] ViewMap sources(const Record& view) const;
  [[nodiscard]] Padding padding(const Record& pad) const { return paddings_[pad.immediate]; }
  /// The name of the input that this is, or is a promotion of; else empty.
  [[nodiscard]] std::string name_of(Tensor tensor) const;

  [[nodiscard]] bool is_untyped(Tensor tensor) const {
    return (*this)[tensor.position].untyped >= 0;
  }
  /// For an untyped integer that is proved not to wrap, the bounds of its values.
  [[nodiscard]] std::optional<math::Range> exact_range(Tensor tensor) const;

  /// Counts work that adds no node, and refuses too much, so that any text is traced quickly.
  void spend(std::size_t effort);

  Graph finish(std::span<const Tensor> results) &&;

 private:
  struct Untyped {
    Number literal = {};                    ///< Of a constant, before it was rounded.
    std::int32_t step = -1;                 ///< Of a slot, the host's step that computes it.
    std::optional<math::Range> range = {};  ///< As `exact_range` gives it.
    std::optional<Number> misfit = {};      ///< A literal in it that `i32` does not hold.
    NodeId wide = -1;                       ///< The same in 64 bits, once that is needed.
    /// The records from which it is replayed.
    InlineVector<std::int32_t, 3> sources = {};
  };

  [[nodiscard]] NodeId id(Tensor tensor) const { return (*this)[tensor.position].node; }
  Tensor append(Record record, NodeId node, const std::optional<Untyped>& untyped = {});
  /// Appends an operation, whose result is untyped if its operands are.
  Tensor derive(const Record& record, NodeId node);
  NodeId build_scan(const Record& scan, GraphBuilder::Operands operands);

  // untyped.cpp
  [[nodiscard]] const Untyped* untyped(std::int32_t position) const;
  [[nodiscard]] std::optional<Untyped> classify(const Record& record, Type type) const;
  [[nodiscard]] std::optional<math::Range> exact_range(const Record& record,
                                                       const Untyped& made) const;
  void refuse_misfit(std::int32_t position) const;
  [[nodiscard]] bool needs_widening(Tensor tensor, Type into) const;
  NodeId widened(std::int32_t position);
  NodeId replay(std::int32_t position);

  HostProgram& host_;
  GraphBuilder builder_;
  std::vector<Record> records_;
  std::vector<AxisSource> sources_;
  std::vector<Padding> paddings_;
  std::vector<Untyped> untyped_;
  Interner slots_;
  std::vector<Tensor> slot_tensors_;
  std::size_t effort_ = 0;
};

inline Type Tensor::type() const { return tape->node(*this).type; }
inline Shape Tensor::shape() const { return tape->node(*this).shape; }
inline Tensor Tensor::operand(std::size_t which) const {
  return {tape, (*tape)[position].operands[which]};
}

}  // namespace kiln::ir::lang
