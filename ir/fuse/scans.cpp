#include "ir/fuse/scans.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/math/arithmetic.hpp"

namespace kiln::ir {
namespace {

using Operands = GraphBuilder::Operands;

/// It must be a normal number, and the exponent an integer of the type's width.
NodeId power_of_two(NodeId exponent, Type type, GraphBuilder& graph) {
  const math::Format& format = math::format_of(type);
  const NodeId biased = graph.map_with(Op::add, exponent, format.bias);
  return graph.convert(Op::bitcast, graph.map_with(Op::left_shift, biased, format.fraction_bits),
                       type);
}

/// A float is `near_one` times 2 to the `exponent`. A zero, an infinity or a NaN stays as it is.
struct Parts {
  NodeId near_one;
  NodeId exponent;
};

Parts parts_of(NodeId x, GraphBuilder& graph) {
  const Type type = graph[x].type;
  const std::int64_t bias = math::format_of(type).bias;
  const int places = math::format_of(type).fraction_bits;
  const NodeId bits = graph.convert(Op::bitcast, x, type == Type::f64 ? Type::i64 : Type::i32);
  // From the square root of 2 on, a significand carries into the exponent.
  const auto carry = static_cast<std::int64_t>(std::ldexp(2 - std::numbers::sqrt2, places));
  const NodeId top = graph.map_with(Op::right_shift, graph.map_with(Op::add, bits, carry), places);
  const NodeId biased = graph.map_with(Op::bitwise_and, top, (2 * bias) + 1);
  const NodeId exponent =
      graph.map_with(Op::minimum, graph.map_with(Op::subtract, biased, bias), bias - 1);
  const NodeId inverse = power_of_two(graph.map(Op::negative, {exponent}), type, graph);
  return {graph.map(Op::multiply, {x, inverse}), exponent};
}

/// An `f64` times 2 to an `i64`. It takes two steps, so that each power is a normal number.
NodeId scaled(NodeId x, NodeId exponent, GraphBuilder& graph) {
  constexpr std::int64_t kBeyondRange = 2000;
  exponent = graph.map_with(Op::maximum, graph.map_with(Op::minimum, exponent, kBeyondRange),
                            -kBeyondRange);
  const NodeId half = graph.map_with(Op::right_shift, exponent, 1);
  for (const NodeId part : {half, graph.map(Op::subtract, {exponent, half})})
    x = graph.map(Op::multiply, {x, power_of_two(part, Type::f64, graph)});
  return x;
}

/// The exclusive scan whose steps are the whole pieces of another.
class Chain {
 public:
  Chain(const Node& scan, const Operands& pieces, const Cut& cut, Cutter& cutter)
      : cutter_(cutter), cut_(cut), chain_(scan) {
    const bool multiplies = scan.reduction == Reduction::prod || pieces.size() > 2;
    const bool may_overflow = multiplies && is_float(scan.type);
    const std::int64_t is_chained = scan.immediate & Scanning::kChained;
    chain_.immediate = Scanning::kExclusive | (may_overflow ? Scanning::kChained : 0);
    chain_.shape[cut.axis] = cut.rest == 0 ? cut.count : cutter.one_more(cut.count);
    chain_.operands[0] =
        cutter.stretch(cutter.narrow(scan.operands[0], cut.axis, 0, 1), chain_.shape);
    // A piece of a `linear_scan` takes a state to a multiple of it, plus where it would take 0.
    if (pieces.size() > 2) chain_.operands[1] = in_order(Reduction::sum, pieces, is_chained);
    NodeId& totals = chain_.operands.back();
    if (!may_overflow) {
      totals = of_each_piece(multiplies ? Reduction::prod : scan.reduction, pieces.back());
    } else if (is_chained != 0) {
      totals = in_order(Reduction::prod, {-1, pieces.back()}, is_chained);
    } else {
      totals = cutter.varies_along(scan.operands.back(), cut.axis)
                   ? product_of_each(pieces.back())
                   : of_each_piece(Reduction::prod, pieces.back());
      totals = factors_with_nans(pieces.back());
    }
  }

  /// The state before each piece, and before the rest if there is one.
  NodeId starts() {
    // A symbolic count would have to be cut without end.
    const std::optional<Cut> cut =
        cut_.count.is_symbolic() ? std::nullopt : cut_for_scan(chain_, cutter_);
    return cutter_.stored(
        cut ? scan_in_pieces(chain_, *cut, cutter_)
            : cutter_.scan(chain_.reduction, chain_.operands, chain_.axis, chain_.immediate));
  }

 private:
  /// The rest gets a zero, which no state takes in.
  NodeId of_each_piece(Reduction reduction, NodeId pieces) {
    const int inner = cut_.axis + 1;
    const NodeId each = cutter_.reduce(reduction, pieces, AxisSet{1} << inner);
    if (cut_.rest == 0) return cutter_.without_axis(cutter_.stored(each), inner);
    Shape one = chain_.shape;
    one[cut_.axis] = 1;
    return cutter_.splice(each, cutter_.constant({}, cutter_[each].type, one), cut_.axis,
                          chain_.shape[cut_.axis]);
  }

  /// Where a scan of each piece ends, if it starts at 0 for a sum or at 1 for a product.
  NodeId in_order(Reduction reduction, Operands pieces, std::int64_t flags) {
    const int inner = cut_.axis + 1;
    const Shape shape = cutter_.shape_of(pieces[1]);
    pieces[0] =
        cutter_.constant(Number::of_integer(reduction == Reduction::prod), chain_.type, shape);
    const NodeId states = cutter_.scan(reduction, pieces, inner, flags);
    const NodeId last = cutter_.constant(Number::of_integer(cut_.length - 1), Type::i32, shape);
    const NodeId is_last = cutter_.map(Op::equal, {cutter_.counting(shape, inner), last});
    return of_each_piece(reduction, cutter_.map(Op::where, {is_last, states, pieces[0]}));
  }

  /// A lane's share of a product could overflow where no result does, as with 100, 0.01, 100 … So
  /// the factors are parted into powers of two, whose exponents are summed, and numbers near 1.
  NodeId product_of_each(NodeId factors) {
    static_assert(tuning::kLongestScanPiece <= 250, "so many square roots of 2 must fit an f32");
    const Type type = compute_type(chain_.type);
    const auto total = [&](Reduction reduction, NodeId pieces, Type wide) {
      return cutter_.convert(Op::promote, of_each_piece(reduction, pieces), wide);
    };
    const Parts parts = parts_of(cutter_.convert(Op::promote, factors, type), cutter_);
    const NodeId exponent = total(Reduction::sum, parts.exponent, Type::i64);
    const NodeId product =
        scaled(total(Reduction::prod, parts.near_one, Type::f64), exponent, cutter_);
    return cutter_.stored(
        cutter_.convert(Op::promote, cutter_.convert(Op::cast, product, type), chain_.type));
  }

  /// A chain takes a factor of 0 or infinity for a product that vanished or overflowed, and leaves
  /// a state of infinity or 0 as it is. If the piece has such an element, its factor must be NaN.
  NodeId factors_with_nans(NodeId elements) {
    const auto filled = [&](double value) {
      return cutter_.constant(Number::of_real(value), chain_.type, chain_.shape);
    };
    NodeId factors = chain_.operands.back();
    const NodeId states = cutter_.map(Op::abs, {starts()});
    const NodeId sizes = cutter_.map(Op::abs, {elements});
    const auto spoil = [&](double state, Reduction extreme, double element) {
      const NodeId found = of_each_piece(extreme, sizes);
      const NodeId has_state = cutter_.map(Op::equal, {states, filled(state)});
      const NodeId has_element = cutter_.map(Op::equal, {found, filled(element)});
      const NodeId meet = cutter_.map(Op::bitwise_and, {has_state, has_element});
      factors = cutter_.map(Op::where, {meet, filled(NAN), factors});
    };
    spoil(HUGE_VAL, Reduction::min, 0);
    // A `linear_scan` also runs each piece from 0, which finds this NaN.
    if (chain_.reduction == Reduction::prod) spoil(0, Reduction::max, HUGE_VAL);
    return factors;
  }

  Cutter& cutter_;
  Cut cut_;
  Node chain_;
};

}  // namespace

std::optional<Cut> cut_for_scan(const Node& scan, Cutter& cutter) {
  const Extent whole = scan.shape[scan.axis];
  if (nominal(whole) < tuning::kShortestCutScan || scan.shape.size() == kMaxRank ||
      nominal_size(scan.shape) >= tuning::kEnoughScans * static_cast<double>(nominal(whole))) {
    return std::nullopt;
  }
  if (whole.is_symbolic())
    return cutter.cut_in_groups(scan.axis, whole, tuning::kPiecesOfAGroup, tuning::kUsualScanPiece);
  // About as many pieces as each has elements, which fill an odd number of cache lines.
  constexpr std::int64_t kLine = 16;
  const std::int64_t root = std::llround(std::sqrt(whole.length()));
  const std::int64_t length = std::min((root / kLine | 1) * kLine, tuning::kLongestScanPiece);
  return Cut::fixed(scan.axis, whole.length(), whole.length() / length, length);
}

NodeId scan_in_pieces(const Node& scan, const Cut& cut, Cutter& cutter) {
  const int axis = cut.axis;
  Operands pieces;
  Operands rest;
  for (const NodeId operand : scan.operands) {
    pieces.push_back(cutter.pieces_of(operand, cut));
    rest.push_back(cutter.rest_of(operand, cut));
  }
  const NodeId starts = Chain(scan, pieces, cut, cutter).starts();
  pieces[0] = cutter.stretch(cutter.with_axis(cutter.narrow(starts, axis, 0, cut.count), axis + 1),
                             cutter.shape_of(pieces[1]));
  rest[0] = cutter.stretch(cutter.last_along(starts, axis), cutter.shape_of(rest[1]));
  const NodeId most = cutter.scan(scan.reduction, pieces, axis + 1, scan.immediate);
  const NodeId last = cutter.scan(scan.reduction, rest, axis, scan.immediate);
  // If the rest is read before anything is written, the result can replace an input.
  if (cut.whole.is_symbolic()) return cutter.splice(most, cutter.stored(last), axis, cut.whole);
  Shape shape = scan.shape;
  shape[axis] = cut.count.length() * cut.length;
  return cutter.concat(cutter.reshape(most, shape), last, axis);
}

}  // namespace kiln::ir
