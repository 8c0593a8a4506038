#include "ir/plan/words.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "ir/plan/idioms.hpp"
#include "ir/plan/packed_bytes.hpp"
#include "ir/plan/terms.hpp"
#include "ir/plan/widths.hpp"

namespace kiln::ir {
namespace {

/// `elements + sign * offset`, where the offset is the same throughout a sum, as a zero point is.
struct Factor {
  TermId elements;
  TermId offset = -1;
  int sign = 1;
};

std::optional<Factor> as_factor(const Stage& stage, TermId id, DimSet bound) {
  if (spans_a_byte(stage.terms[id])) return Factor{id};
  for (const Op op : {Op::subtract, Op::add}) {
    const auto pair = Idioms(stage.terms).operands_of(op, id);
    if (pair && spans_a_byte(stage.terms[pair->first]) &&
        !stage.terms[pair->second].free.meets(bound)) {
      return Factor{pair->first, pair->second, op == Op::add ? 1 : -1};
    }
  }
  return std::nullopt;
}

/// How many elements of the sum's addend fit a word, or 0.
int elements_of(const Stage& stage, const Term& sum) {
  const Idioms idioms(stage.terms);
  const auto factors = idioms.operands_of(Op::multiply, sum.operands[0]);
  if (!factors) {
    const Term& addend = stage.terms[idioms.without_casts(sum.operands[0])];
    const bool counts_bits =
        addend.is_map(Op::bitwise_count) && holds(Type::u8, stage.terms[addend.operands[0]].range);
    return counts_bits ? 4 : 0;
  }
  if (as_factor(stage, factors->first, sum.bound) && as_factor(stage, factors->second, sum.bound))
    return 4;
  const auto fits_half = [&](TermId id) { return holds(Type::i16, stage.terms[id].range); };
  return fits_half(factors->first) && fits_half(factors->second) ? 2 : 0;
}

class WordRewriter {
 public:
  WordRewriter(Stage& stage, std::span<const Buffer> buffers, const Machine& machine, DimId column,
               bool prepares_columns)
      : stage_(stage),
        buffers_(buffers),
        machine_(machine),
        column_(column),
        prepares_columns_(prepares_columns),
        terms_(stage) {}

  void run() {
    std::vector<TermId> renamed;
    for (Term& term : std::exchange(stage_.terms, {})) {
      for (TermId& operand : term.operands) operand = renamed[operand];
      renamed.push_back(rewrite(terms_.add(std::move(term))));
    }
    for (Store& store : stage_.stores) store.value = renamed[store.value];
    for (TermId& bound : stage_.live.bounds) bound = renamed[bound];
    drop_unused_terms(stage_);
    drop_unused_dims(stage_);
  }

 private:
  /// What a sum has become: that of `addend` over `bound`, plus `rest`.
  struct Parts {
    TermId addend;
    TermId rest;
    DimSet bound;
  };

  TermId rewrite(TermId id) {
    const Term term = terms_[id];
    if (!term.free.has(column_)) return id;
    if (const WordSum sum = as_word_sum(stage_, id); sum.elements != 0) {
      const DimId wide = dim_of_words(sum);
      if (wide == kNoDim) return id;
      Packer packer(stage_, terms_, buffers_, sum.dim, wide);
      return in_words(term, sum, wide, packer);
    }
    if (!term.is_map(Op::add) || term.type != Type::i32) return id;
    // The two halves of a concatenation need only one accumulator.
    const auto a = sums_.find(term.operands[0]);
    const auto b = sums_.find(term.operands[1]);
    if (a == sums_.end() || b == sums_.end() || a->second.bound != b->second.bound ||
        terms_[a->first].free != terms_[b->first].free) {
      return id;
    }
    Packer words(stage_, terms_, buffers_, kNoDim, kNoDim);
    const TermId addend = words.map(Op::add, a->second.addend, b->second.addend);
    return total({addend, words.map(Op::add, a->second.rest, b->second.rest), a->second.bound},
                 term.free, words);
  }

  DimId dim_of_words(const WordSum& sum) {
    const std::pair key(sum.dim, sum.elements);
    if (const auto made = wide_dims_.find(key); made != wide_dims_.end()) return made->second;
    if (stage_.dims.size() == kMaxDims) return kNoDim;
    const auto wide = static_cast<DimId>(stage_.dims.size());
    stage_.dims.push_back({.length = {stage_.dims[sum.dim].length.constant / sum.elements}});
    stage_.order.insert(std::ranges::find(stage_.order, sum.dim), wide);
    return wide_dims_[key] = wide;
  }

  /// Like every reduction, it must run inside all the parallel loops.
  TermId sum_of(TermId addend, DimSet bound, DimSet free = {}) {
    return terms_.reduce(Reduction::sum, {addend}, bound, free | stage_.parallel);
  }

  TermId total(const Parts& parts, DimSet free, Packer& packer) {
    const TermId sum = packer.map(Op::add, sum_of(parts.addend, parts.bound, free), parts.rest);
    sums_[sum] = parts;
    return sum;
  }

  TermId dot(TermId unsigned_bytes, TermId signed_bytes) {
    return terms_.map(Op::dot_bytes, Type::i32, {unsigned_bytes, signed_bytes});
  }

  TermId in_words(const Term& term, const WordSum& sum, DimId wide, Packer& packer) {
    const DimSet others = term.bound - DimSet{sum.dim};
    Parts parts{-1, packer.number(0), others | DimSet{wide}};
    const std::int64_t length = stage_.dims[sum.dim].length.constant;
    for (std::int64_t at = length - length % sum.elements; at < length; ++at) {
      const TermId left_over = sum_of(packer.as_i32(packer.at(term.operands[0], 0, at)), others);
      parts.rest = packer.map(Op::add, parts.rest, left_over);
    }

    auto factors = Idioms(stage_.terms).operands_of(Op::multiply, term.operands[0]);
    TermId result = -1;
    if (!factors) {
      result = count(packer.bytes(term.operands[0]), parts, term.free, packer);
    } else {
      if (terms_[factors->first].free.has(column_) == prepares_columns_)
        std::swap(factors->first, factors->second);
      if (sum.elements == 2) {
        const TermId first = packer.halves(factors->first);
        parts.addend =
            terms_.map(Op::dot_halves, Type::i32, {first, packer.halves(factors->second)});
      } else {
        multiply(as_factor(stage_, factors->first, term.bound).value(),
                 as_factor(stage_, factors->second, term.bound).value(), parts, packer);
      }
      result = total(parts, term.free, packer);
    }
    return terms_.cast(result, term.type);
  }

  /// Small numbers add up in their own bytes, if none of those can overflow.
  TermId count(const PackedBytes& bytes, Parts parts, DimSet free, Packer& packer) {
    const TermId word = packer.as_unsigned(bytes);
    const TermId ones = packer.in_each_byte(1);
    if (stage_.nominal_size(parts.bound) * static_cast<double>(bytes.high()) <= UINT8_MAX)
      return packer.map(Op::add, dot(sum_of(word, parts.bound, free), ones), parts.rest);
    parts.addend = dot(word, ones);
    return total(parts, free, packer);
  }

  /// Whether the machine's dot product is exact for unsigned bytes up to `top` and these signed.
  [[nodiscard]] bool is_exact(std::int64_t top, std::int64_t low, std::int64_t high) const {
    return machine_.byte_dots || (2 * top * low >= INT16_MIN && 2 * top * high <= INT16_MAX);
  }

  /// Each factor is a byte that the instruction takes, plus a bias: (r + x)(p + y). The products of
  /// the biases need only each side's own sum, and y is 0 wherever it can be.
  void multiply(const Factor& raw, const Factor& prepared, Parts& parts, Packer& packer) {
    const PackedBytes r = packer.bytes(raw.elements);
    const PackedBytes p = packer.bytes(prepared.elements);
    const TermId ones = packer.in_each_byte(1);
    const auto add = [&](TermId a, TermId b) { return packer.map(Op::add, a, b); };
    const auto times = [&](TermId a, TermId b) { return packer.map(Op::multiply, a, b); };

    const std::int64_t signed_bias = r.top <= INT8_MAX ? r.bias : r.bias - INT8_MIN;
    const std::int64_t least = r.bias - signed_bias;
    std::int64_t x = r.bias;
    std::int64_t y = 0;
    TermId of_raw = -1;  // What each word adds to that side's own sum.
    TermId of_prepared = -1;
    TermId correction = packer.number(0);
    if (!p.fits_i8() && p.fits_u8() && is_exact(p.high(), least, least + r.top)) {
      x = signed_bias;
      const TermId a = packer.as_signed(r, x);
      const TermId b = packer.as_unsigned(p);
      parts.addend = dot(b, a);
      of_raw = dot(ones, a);
      of_prepared = dot(b, ones);
    } else {
      if (!p.fits_i8()) y = p.bias - INT8_MIN;
      const TermId b = packer.as_signed(p, y);
      of_prepared = dot(ones, b);
      if (is_exact(r.top, p.bias - y, p.high() - y)) {
        parts.addend = dot(r.word, b);
        of_raw = dot(r.word, ones);
      } else {
        // For b < 0, a * b is ~a * |b| + |b|. Unlike -a, ~a always fits; and so do the pairs' sums.
        x = signed_bias;
        const TermId a = packer.as_signed(r, x);
        const TermId signs =
            packer.map(Op::bitwise_and, packer.map(Op::right_shift, b, packer.number(7)), ones);
        const TermId mask =
            packer.map(Op::subtract, packer.map(Op::left_shift, signs, packer.number(8)), signs);
        const TermId sizes = add(packer.map(Op::bitwise_xor, b, mask), signs);
        parts.addend = dot(sizes, packer.map(Op::bitwise_xor, a, mask));
        of_raw = dot(ones, a);
        correction = sum_of(dot(sizes, signs), parts.bound);
      }
    }

    const auto whole_bias = [&](const Factor& factor, std::int64_t bias) {
      if (factor.offset < 0) return packer.number(bias);
      const TermId offset = times(packer.as_i32(factor.offset), packer.number(factor.sign));
      return add(offset, packer.number(bias));
    };
    const TermId raw_bias = whole_bias(raw, x);
    const TermId prepared_bias = whole_bias(prepared, y);
    const TermId count =
        packer.number(4 * static_cast<std::int64_t>(stage_.nominal_size(parts.bound)));
    const TermId biases = times(prepared_bias, count);
    correction = add(correction, times(add(sum_of(of_prepared, parts.bound), biases), raw_bias));
    parts.rest =
        add(parts.rest, add(correction, times(sum_of(of_raw, parts.bound), prepared_bias)));
  }

  Stage& stage_;
  std::span<const Buffer> buffers_;
  const Machine& machine_;
  DimId column_;
  bool prepares_columns_;
  TermBuilder terms_;
  /// By the narrow dim, and the elements of a word.
  std::map<std::pair<DimId, int>, DimId> wide_dims_;
  std::map<TermId, Parts> sums_;
};

}  // namespace

WordSum as_word_sum(const Stage& stage, TermId id) {
  const Term& term = stage.terms[id];
  if (term.kind != TermKind::reduce || term.reduction != Reduction::sum || !is_integer(term.type) ||
      size_of(term.type) != 4 || term.operands.size() != 1 || stage.is_dynamic(term.bound) ||
      stage.nominal_size(term.bound) > INT32_MAX || term.bound.has(stage.live.dim) ||
      term.bound.meets(stage.parallel | stage.counters | stage.in_sequence)) {
    return {};
  }
  WordSum sum{elements_of(stage, term), stage.innermost(term.bound)};
  if (sum.elements == 0 || stage.dims[sum.dim].length.constant < 2 * sum.elements) return {};
  int terms = 0;
  bool is_plain = true;
  TermWalker(stage.terms).walk(term.operands, [&](TermId inside) {
    const Term& each = stage.terms[inside];
    if (!each.free.has(sum.dim)) return false;
    if (each.kind == TermKind::load && each.affine.dims().has(sum.dim)) sum.loads.push_back(inside);
    is_plain = is_plain && each.kind != TermKind::reduce && each.kind != TermKind::scan &&
               ++terms <= tuning::words::kMostTermsOfASum;
    return is_plain;
  });
  return is_plain ? sum : WordSum{};
}

void hoist_corrections(Stage& stage, DimId dim) {
  for (Term& term : stage.terms) {
    const auto varies = [&](TermId operand) { return stage.terms[operand].free.has(dim); };
    if (is_integer(term.type) && !term.affine.dims().has(dim) &&
        std::ranges::none_of(term.operands, varies))
      term.free -= {dim};
  }
}

void form_words(Stage& stage, std::span<const Buffer> buffers, const Machine& machine, DimId column,
                bool prepares_columns) {
  WordRewriter(stage, buffers, machine, column, prepares_columns).run();
}

}  // namespace kiln::ir
