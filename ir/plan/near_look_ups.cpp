#include "ir/plan/near_look_ups.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "ir/plan/terms.hpp"
#include "ir/plan/word_loads.hpp"

namespace kiln::ir {
namespace {

constexpr std::int64_t kWord = 4;
constexpr std::int64_t kWidestSpan = 8;
/// Offsets are reckoned in 32 bits.
constexpr double kFarthest = 1 << 30;

/// A checked index, and the bytes that each of its steps moves.
struct Axis {
  TermId check;
  std::int64_t stride;

  friend bool operator==(const Axis&, const Axis&) = default;
};

/// A look-up, whose elements along the `channels` all lie in one word.
struct Tap {
  TermId load;
  Axis inner;
  std::vector<Axis> outer{};
  DimId channels = kNoDim;
  Affine row{};            ///< Of its first channel.
  std::int64_t bytes = 0;  ///< Of all the channels.
  /// The inner index is most likely `root + shift`.
  TermId root = -1;
  std::int64_t shift = 0;
};

/// Taps that one load serves, from the lowest on.
struct Span {
  std::vector<Tap> taps;
  std::int64_t first, end;  ///< The constants of their rows' addresses.
  std::int64_t length = 0;  ///< Of the inner axis.
  int lanes_of_a_block = 0;

  [[nodiscard]] std::int64_t row_bytes() const {
    return (length - 1) * taps[0].inner.stride + end - first;
  }
  [[nodiscard]] std::int64_t reach() const {
    return (taps.back().shift - taps[0].shift) * taps[0].inner.stride + end - first;
  }
};

class SpanFinder {
 public:
  SpanFinder(const Stage& stage, std::span<const Buffer> buffers)
      : stage_(stage), terms_(stage.terms), buffers_(buffers) {}

  [[nodiscard]] std::vector<Span> spans() const {
    std::vector<Tap> taps;
    for (TermId id = 0; id < std::ssize(terms_) && taps.size() < tuning::kMostLookUpsCompared;
         ++id) {
      if (auto tap = as_tap(id)) taps.push_back(std::move(*tap));
    }
    std::ranges::stable_sort(taps, {}, &Tap::shift);
    std::vector<Span> spans;
    for (const Tap& tap : taps) {
      if (std::ranges::none_of(spans, [&](Span& span) { return join(span, tap); }))
        spans.push_back(
            {{tap}, tap.row.constant, tap.row.constant + tap.bytes, length_of(tap.inner)});
    }
    for (Span& span : spans) span.lanes_of_a_block = lanes_of_a_block(span);
    std::erase_if(
        spans, [](const Span& span) { return span.taps.size() < 2 && span.lanes_of_a_block == 0; });
    return spans;
  }

 private:
  [[nodiscard]] bool is_constant(TermId id) const { return terms_[id].kind == TermKind::constant; }

  [[nodiscard]] std::int64_t length_of(const Axis& axis) const {
    return terms_[terms_[axis.check].operands[1]].immediate;
  }

  /// Takes apart a sum of checked indices, as `TermBuilder::load` forms it.
  bool find_axes(TermId id, std::int64_t stride, std::vector<Axis>& axes) const {
    const Term& term = terms_[id];
    if (term.kind == TermKind::check) {
      axes.push_back({id, stride});
      return is_constant(term.operands[1]);
    }
    if (term.is_map(Op::cast)) return find_axes(term.operands[0], stride, axes);
    if (term.is_map(Op::multiply) && is_constant(term.operands[1]) && stride == 1)
      return find_axes(term.operands[0], terms_[term.operands[1]].immediate, axes);
    return term.is_map(Op::add) && find_axes(term.operands[0], stride, axes) &&
           find_axes(term.operands[1], stride, axes);
  }

  /// Looks through the steps that leave most indices as they are, or move them all alike.
  void find_root(Tap& tap) const {
    for (tap.root = terms_[tap.inner.check].operands[0];;) {
      const Term& term = terms_[tap.root];
      if (term.kind != TermKind::map || !is_integer(term.operand_type)) return;
      if (term.converts()) {
        tap.root = term.operands[0];
        continue;
      }
      const bool commutes = term.op == Op::add || term.op == Op::minimum || term.op == Op::maximum;
      if (!commutes && term.op != Op::subtract && term.op != Op::remainder) return;
      const bool is_swapped = commutes && is_constant(term.operands[0]);
      const Term& number = terms_[term.operands[is_swapped ? 0 : 1]];
      if (number.kind != TermKind::constant || !std::in_range<std::int32_t>(number.immediate))
        return;
      if (term.op == Op::add) tap.shift += number.immediate;
      if (term.op == Op::subtract) tap.shift -= number.immediate;
      tap.root = term.operands[is_swapped ? 1 : 0];
    }
  }

  [[nodiscard]] std::optional<Tap> as_tap(TermId id) const {
    const Term& load = terms_[id];
    std::vector<Axis> axes;
    if (load.kind != TermKind::load || load.operands.size() != 1 ||
        !(is_integer(load.type) || load.type == Type::f32) || buffers_[load.buffer].may_be_ring ||
        !find_axes(load.operands[0], load.immediate, axes)) {
      return std::nullopt;
    }
    double reach = 0;
    for (const Axis& axis : axes)
      reach += static_cast<double>(length_of(axis)) * std::abs(static_cast<double>(axis.stride));
    const auto inner =
        std::ranges::min_element(axes, {}, [](const Axis& axis) { return std::abs(axis.stride); });
    Tap tap{.load = id, .inner = *inner, .row = load.affine, .bytes = size_of(load.type)};
    axes.erase(inner);
    tap.outer = std::move(axes);
    for (const Affine::Part& part : load.affine.parts) {
      if (!part.is_dim() || !part.steps_by(size_of(load.type))) continue;
      const Dim& dim = stage_.dims[part.variable];
      if (dim.is_dynamic() || tap.channels != kNoDim) return std::nullopt;
      tap.channels = part.variable;
      tap.bytes *= dim.length.constant;
      tap.row.remove(part.variable);
    }
    if (reach >= kFarthest || tap.bytes > kWord || tap.inner.stride < 1 ||
        tap.inner.stride > kWord || (length_of(tap.inner) - 1) * tap.inner.stride < kWidestSpan) {
      return std::nullopt;
    }
    find_root(tap);
    return tap;
  }

  /// How many neighbouring lanes likely find their spans in one block that a shuffle serves, or 0.
  /// An index that many rows share, and that no input gives, most likely sweeps evenly along them,
  /// as in a change of scale.
  [[nodiscard]] int lanes_of_a_block(const Span& span) const {
    const Tap& tap = span.taps[0];
    const DimSet columns = terms_[tap.root].free;
    DimSet rows = tap.row.dims();
    for (const Axis& axis : tap.outer) rows |= terms_[axis.check].free;
    if (columns.count() != 1 || rows.empty() || rows.meets(columns) || stage_.is_dynamic(columns) ||
        span.row_bytes() < kBlockBytes) {
      return 0;
    }
    bool is_given = false;
    TermWalker(terms_).walk({&tap.root, 1}, [&](TermId id) {
      const Term& term = terms_[id];
      is_given |= term.kind == TermKind::load && !term.free.empty() &&
                  buffers_[term.buffer].nominal_bytes == 0;
      return !is_given;
    });
    for (const int lanes : {4, 2}) {
      const std::int64_t steps =
          divide_up((lanes - 1) * span.length, stage_.nominal_length(*columns));
      if (!is_given && steps * tap.inner.stride + span.reach() <= kBlockBytes) return lanes;
    }
    return 0;
  }

  bool join(Span& span, const Tap& tap) const {
    const Tap& model = span.taps[0];
    if (terms_[tap.load].buffer != terms_[model.load].buffer || tap.root != model.root ||
        tap.outer != model.outer || tap.inner.stride != model.inner.stride ||
        tap.row.parts != model.row.parts) {
      return false;
    }
    Span wider = span;
    wider.taps.push_back(tap);
    wider.length = std::min(wider.length, length_of(tap.inner));
    wider.first = std::min(wider.first, tap.row.constant);
    wider.end = std::max(wider.end, tap.row.constant + tap.bytes);
    // Columns of one pixel may be looked up apart, but lie less than a step from each other.
    if (wider.end - wider.first > tap.inner.stride || wider.reach() > kWidestSpan) return false;
    span = std::move(wider);
    return true;
  }

  const Stage& stage_;
  const std::vector<Term>& terms_;
  std::span<const Buffer> buffers_;
};

class SpanJoiner {
 public:
  SpanJoiner(Stage& stage, std::vector<Span> spans)
      : stage_(stage),
        spans_(std::move(spans)),
        old_(std::exchange(stage.terms, {})),
        new_(old_.size(), -1),
        tap_of_(old_.size()),
        terms_(stage) {}

  void run() {
    for (const Span& span : spans_) {
      for (const Tap& tap : span.taps) tap_of_[tap.load] = {&span, &tap};
    }
    TermWalker walker(old_);
    for (Store& store : stage_.stores) store.value = copy(store.value, walker);
    for (TermId& bound : stage_.live.bounds) bound = copy(bound, walker);
    drop_unused_terms(stage_);
  }

 private:
  /// Makes the new term for an old one, after those beneath it.
  TermId copy(TermId root, TermWalker& walker) {
    walker.walk(
        {&root, 1}, [&](TermId id) { return new_[id] < 0; },
        [&](TermId id) { new_[id] = rewrite(id); });
    return new_[root];
  }

  TermId rewrite(TermId id) {
    if (const auto [span, tap] = tap_of_[id]; span != nullptr) {
      // A tap needs the index of its span's first, which may come after it.
      if (const TermId lowest = span->taps[0].inner.check; new_[lowest] < 0) {
        TermWalker walker(old_);
        copy(lowest, walker);
      }
      return element(*span, *tap);
    }
    Term term = old_[id];
    for (TermId& operand : term.operands) operand = new_[operand];
    return terms_.add(std::move(term));
  }

  TermId map(Op op, TermId a, TermId b) { return terms_.map(op, terms_[a].type, {a, b}); }
  TermId number(std::int64_t value) { return terms_.constant(Type::i32, value); }

  TermId offset(const Axis& axis) {
    const TermId index = terms_.cast(new_[axis.check], Type::i32);
    return axis.stride == 1 ? index : map(Op::multiply, index, number(axis.stride));
  }

  /// The channels of the tap's pixel, from the span's first on.
  TermId pixel(const Span& span, const Tap& tap) {
    const auto byte = [](std::int64_t number) { return static_cast<std::uint8_t>(number); };
    const SpanLayout layout{
        .row_bytes = static_cast<std::int32_t>(span.row_bytes()),
        .span_bytes = std::bit_ceil(byte(span.reach())),
        .likely_distance = byte((tap.shift - span.taps[0].shift) * tap.inner.stride),
        .pixel_bytes = byte(span.end - span.first),
        .lanes_of_a_block = byte(span.lanes_of_a_block)};
    TermId row = number(0);
    for (const Axis& axis : tap.outer)
      row = &axis == tap.outer.data() ? offset(axis) : map(Op::add, row, offset(axis));
    Term word{.kind = TermKind::load,
              .type = Type::u32,
              .range = math::range_of(layout.pixel_bytes == 1 ? Type::u8 : Type::u32),
              .buffer = old_[tap.load].buffer,
              .immediate = std::bit_cast<std::int64_t>(layout),
              .operands = {row, offset(span.taps[0].inner), offset(tap.inner)},
              .affine = tap.row};
    word.affine.constant = span.first;
    return terms_.add(std::move(word));
  }

  TermId element(const Span& span, const Tap& tap) {
    const Term& load = old_[tap.load];
    Affine bits{8 * (tap.row.constant - span.first)};
    if (tap.channels != kNoDim) bits.add({tap.channels, -1, std::int64_t{8} * size_of(load.type)});
    TermId word = pixel(span, tap);
    if (bits != Affine{}) word = map(Op::right_shift, word, terms_.index(bits, Type::u32));
    return terms_.add({.kind = TermKind::map,
                       .type = load.type,
                       .op = is_float(load.type) ? Op::bitcast : Op::cast,
                       .operand_type = Type::u32,
                       .range = load.range,
                       .operands = {word}});
  }

  Stage& stage_;
  std::vector<Span> spans_;
  std::vector<Term> old_;
  // For each old term: the new one, and its span and tap if it has any.
  std::vector<TermId> new_;
  std::vector<std::pair<const Span*, const Tap*>> tap_of_;
  TermBuilder terms_;
};

}  // namespace

void join_near_look_ups(Stage& stage, std::span<const Buffer> buffers) {
  std::vector<Span> spans = SpanFinder(stage, buffers).spans();
  if (!spans.empty()) SpanJoiner(stage, std::move(spans)).run();
}

}  // namespace kiln::ir
