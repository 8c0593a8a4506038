#include "ir/fuse/pads.hpp"

#include <algorithm>
#include <cstdlib>

namespace kiln::ir {

Interval Pad::bounds(const Affine& position, std::span<const Dim> dims) const {
  const Interval all = position.has_terms() ? Interval{0, length_ - 1} : bounds_of(position, dims);
  return {all.low - before_, all.high - before_};
}

Interval Pad::reach(const Affine& position, std::span<const Dim> dims) const {
  const Interval all = bounds(position, dims);
  const auto meets = [&](std::int64_t phase) {
    const std::int64_t period = row_.period();
    return period != 0 && divide_down(all.high - phase, period) * period + phase >= all.low;
  };
  const std::int64_t first = row_.element_at(all.low);
  const std::int64_t last = row_.element_at(all.high);
  return {meets(0) ? 0 : std::min(first, last),
          meets(row_.length - 1) ? row_.length - 1 : std::max(first, last)};
}

Interval Pad::longest_stretch(Interval interior) const {
  std::array<Interval, 3> all = stretches();
  all[1] = {before_ + std::max<std::int64_t>(interior.low, 0),
            before_ + std::min(interior.high, row_.length - 1)};
  if (row_.period() != 0) return all[1];
  return std::ranges::max(all, {}, [](Interval each) { return each.high - each.low; });
}

bool Pad::is_filled(const Affine& position, std::span<const Dim> dims) const {
  const auto [low, high] = bounds(position, dims);
  return row_.mode == PadMode::constant && (high < 0 || low >= row_.length);
}

std::optional<Affine> Pad::pass(const Affine& position, std::span<const Dim> dims) const {
  const auto [low, high] = bounds(position, dims);
  if (row_.mode == PadMode::constant && (low < 0 || high >= row_.length)) return std::nullopt;
  const Interval elements = reach(position, dims);
  if (elements.low == elements.high) return Affine{elements.low};

  // Neighbours stay neighbours except where a row wraps, so the ends tell if it runs straight.
  const std::int64_t first = row_.element_at(low);
  const std::int64_t rise = row_.element_at(high) - first;
  if ((row_.mode == PadMode::wrap ? rise : std::abs(rise)) != high - low) return std::nullopt;
  const std::int64_t sign = rise < 0 ? -1 : 1;
  Affine passed{first - sign * (low + before_)};
  passed.add(position, {sign});
  return passed;
}

TermId Pad::distance(Affine position, std::int64_t origin, TermBuilder& terms) const {
  position.constant -= before_ + origin;
  return terms.index(position, index_type());
}

TermId Pad::fold(const Affine& position, std::span<const Dim> dims, TermBuilder& terms) const {
  const Type type = index_type();
  const auto with = [&](Op op, TermId a, std::int64_t b) {
    return terms.map(op, gives_bool(op) ? Type::boolean : type, {a, terms.constant(type, b)});
  };
  const Interval elements = reach(position, dims);
  // The bounds also prove to later passes that the look-up needs no check.
  const auto clamped = [&](TermId at) {
    return with(Op::minimum, with(Op::maximum, at, 0), elements.high - elements.low);
  };
  const std::int64_t period = row_.period();
  if (period == 0) return clamped(distance(position, elements.low, terms));

  const Interval all = bounds(position, dims);
  const std::int64_t start = divide_down(all.low, period) * period;
  TermId at = distance(position, start, terms);
  if (all.high - start >= 2 * period) {
    at = with(Op::remainder, at, period);
  } else if (all.high - start >= period) {
    at = terms.map(Op::where, type,
                   {with(Op::less, at, period), at, with(Op::subtract, at, period)});
  }
  if (row_.mode != PadMode::wrap) {
    const TermId mirrored =
        terms.map(Op::subtract, type, {terms.constant(type, row_.mirror()), at});
    at = terms.map(Op::minimum, type, {at, mirrored});
  }
  return clamped(elements.low == 0 ? at : with(Op::subtract, at, elements.low));
}

TermId Pad::is_inside(const Affine& position, std::span<const Dim> dims, TermBuilder& terms) const {
  const TermId unclamped = distance(position, reach(position, dims).low, terms);
  return terms.map(Op::equal, Type::boolean, {unclamped, fold(position, dims, terms)});
}

}  // namespace kiln::ir
