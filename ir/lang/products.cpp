// Products. Each names the axes of its operands, and is then a sum of a broadcast product.

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph/print.hpp"
#include "ir/index/quantities.hpp"
#include "ir/lang/definitions.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/lang/tensor.hpp"

namespace kiln::ir::lang::define {
namespace {

/// A character for each axis. Axes that share one are multiplied element by element.
using Labels = std::string;

struct Factor {
  Tensor tensor;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Labels that no subscript can have, for axes that line up from the last, as in broadcasting.
Labels batch_labels(std::size_t count) { return Labels("87654321").substr(kMaxRank - count); }

/// The factor with one axis for each of `labels`, in that order.
Tensor aligned(const Factor& factor, const Labels& labels) {
  Tensor x = factor.tensor;
  Labels own = factor.labels;
  for (std::size_t axis = own.size(); axis-- > 0;) {
    if (const std::size_t first = own.find(own[axis]); first < axis) {
      x = diagonal_of(x, first, axis);
      own.erase(axis, 1);
    }
  }
  check_rank(labels.size());
  Shape shape(labels.size());
  ViewMap sources(own.size());
  for (std::size_t axis = 0; axis < own.size(); ++axis) {
    const std::size_t to = labels.find(own[axis]);
    sources[axis] = {static_cast<int>(to), 1, 0};
    shape[to] = x.shape()[axis];
  }
  return x.tape->view(x, sources, shape);
}

bool is_narrow(Type type) { return !is_float(type) && size_of(type) <= 2; }

/// A sum of products, one pair of factors at a time.
class Contraction {
 public:
  Contraction(const Call& call, std::span<const Object> operands) : call_(call) {
    Tracer& tracer = call.tracer;
    tracer.tape().spend(operands.size());
    Type type = tracer.common_type(operands);
    const bool widens =
        type != Type::boolean && !is_float(type) &&
        std::ranges::all_of(operands, [&](const Object& operand) {
          return operand.is_weak() ? is_narrow(type) : is_narrow(tracer.tensor(operand).type());
        });
    total_type_ = widens ? Type::i32 : sum_type(type);
    product_type_ = widens ? Type::i32 : type;
    for (const Object& operand : operands) {
      factors_.push_back(
          {operand.is_weak() ? tracer.tensor(operand, type) : tracer.tensor(operand), {}});
    }
  }

  [[nodiscard]] std::size_t rank(std::size_t factor) const {
    return factors_[factor].tensor.rank();
  }

  /// Along the labels in `exact`, an axis of length 1 does not stretch.
  Tensor result(std::span<const Labels> labels, const Labels& output, const Labels& exact) {
    for (std::size_t at = 0; at < factors_.size(); ++at) factors_[at].labels = labels[at];
    check_lengths(exact);
    factors_[0].tensor = promote(factors_[0].tensor, product_type_);
    if (factors_.size() == 1) return summed(factors_[0], nullptr, output).tensor;
    while (factors_.size() > 1) {
      const auto [first, second] = cheapest_pair(output);
      Factor& a = factors_[first];
      if (first > 0) a.tensor = promote(a.tensor, product_type_);
      a = summed(a, &factors_[second], needed_after(first, second, output));
      factors_.erase(factors_.begin() + static_cast<std::ptrdiff_t>(second));
    }
    return factors_[0].tensor;
  }

 private:
  /// The labels that the result or any other factor has.
  [[nodiscard]] Labels needed_after(std::size_t first, std::size_t second, Labels kept) const {
    for (std::size_t other = 0; other < factors_.size(); ++other) {
      if (other != first && other != second) kept += factors_[other].labels;
    }
    call_.tracer.tape().spend(kept.size());
    return kept;
  }

  /// The pair with the fewest products, of those that are no mere outer product. Integers go from
  /// the left, since another order could wrap differently; so do very many factors.
  [[nodiscard]] std::pair<std::size_t, std::size_t> cheapest_pair(const Labels& output) const {
    constexpr std::size_t kMostOrdered = 16;
    std::pair<std::size_t, std::size_t> best{0, 1};
    if (!is_float(product_type_) || factors_.size() == 2 || factors_.size() > kMostOrdered)
      return best;
    std::optional<std::pair<bool, double>> least;
    for (std::size_t second = 1; second < factors_.size(); ++second) {
      for (std::size_t first = 0; first < second; ++first) {
        const auto cost =
            cost_of_pair(factors_[first], factors_[second], needed_after(first, second, output));
        if (least && cost >= *least) continue;
        least = cost;
        best = {first, second};
      }
    }
    return best;
  }

  /// Whether they only make a larger tensor, and how many products they take.
  static std::pair<bool, double> cost_of_pair(const Factor& a, const Factor& b,
                                              const Labels& kept) {
    std::map<char, std::int64_t> lengths;
    for (const Factor* factor : {&a, &b}) {
      for (std::size_t axis = 0; const char label : factor->labels)
        lengths[label] = std::max(lengths[label], nominal(factor->tensor.shape()[axis++]));
    }
    double products = 1;
    bool sums = false;
    for (const auto& [label, length] : lengths) {
      products *= static_cast<double>(length);
      sums = sums || !has(kept, label);
    }
    const double largest = std::max(nominal_size(a.tensor.shape()), nominal_size(b.tensor.shape()));
    return {lengths.size() > kMaxRank || (!sums && products > largest), products};
  }

  void check_lengths(const Labels& exact) const {
    struct Axis {
      const Factor* factor = nullptr;
      std::size_t axis = 0;
      [[nodiscard]] Extent extent() const { return factor->tensor.shape()[axis]; }
    };
    std::array<Axis, 128> longest{};
    for (const Factor& factor : factors_) {
      for (std::size_t axis = 0; axis < factor.labels.size(); ++axis) {
        const char label = factor.labels[axis];
        const Axis own{&factor, axis};
        const Axis first = {&factor, factor.labels.find(label)};
        Axis& known = longest[static_cast<unsigned char>(label)];
        const bool stretches = !has(exact, label) && first.axis == axis;
        if (known.factor == nullptr || (stretches && known.extent() == 1)) known = own;
        const Axis other = first.axis == axis ? known : first;
        if (own.extent() == other.extent() || (stretches && own.extent() == 1)) continue;
        refuse(Error::Kind::value,
               "{} cannot pair axis {} of {} with axis {} of {}: their lengths are {} and {}",
               call_.function.name, other.axis, describe(other.factor->tensor), axis,
               describe(factor.tensor), to_string(other.extent()), to_string(own.extent()));
      }
    }
  }

  /// The product of one or two factors, summed over the labels that are not `kept`.
  [[nodiscard]] Factor summed(const Factor& a, const Factor* b, const Labels& kept) const {
    const Labels present = b != nullptr ? a.labels + b->labels : a.labels;
    Labels labels;
    AxisSet axes = 0;
    for (const char label : kept + present) {
      if (has(labels, label) || !has(present, label)) continue;
      check_rank(labels.size() + 1);
      if (!has(kept, label)) axes |= AxisSet{1} << labels.size();
      labels += label;
    }
    Tensor product = aligned(a, labels);
    if (b != nullptr) {
      product = product * aligned({promote(b->tensor, product.type()), b->labels}, labels);
    }
    std::erase_if(labels, [&](char label) { return !has(kept, label); });
    return {drop_axes(sum(promote(product, total_type_), axes), axes), labels};
  }

  const Call& call_;
  std::vector<Factor> factors_;
  Type product_type_;
  Type total_type_;
};

Contraction of_two(const Call& call) { return {call, std::span(call.arguments).first(2)}; }

void require_axes(const Call& call) {
  for (const std::size_t at : {0, 1}) {
    if (call.tensor(at).rank() == 0) call.refuse_argument(at, "a tensor of rank 1 or more");
  }
}

/// Sums over pairs of axes. The others of the first operand come before those of the second.
Tensor over_pairs(Contraction contraction, std::span<const std::size_t> in_a,
                  std::span<const std::size_t> in_b) {
  std::array<Labels, 2> labels = {Labels("abcdefgh", contraction.rank(0)),
                                  Labels("ABCDEFGH", contraction.rank(1))};
  Labels paired;
  for (std::size_t at = 0; at < in_a.size(); ++at) {
    paired += labels[0][in_a[at]];
    labels[1][in_b[at]] = paired.back();
  }
  Labels output = labels[0] + labels[1];
  std::erase_if(output, [&](char label) { return has(paired, label); });
  return contraction.result(labels, output, paired);
}

/// One operand's subscripts, with `...` standing for the axes that have no letter.
Labels read_subscripts(std::string_view text, std::size_t spare_axes) {
  Labels labels;
  bool has_dots = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    const char letter = text[0];
    if (text.starts_with("...") && !std::exchange(has_dots, true)) {
      labels += batch_labels(spare_axes);
      text.remove_prefix(2);
    } else if ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') {
      labels += letter;
    } else {
      refuse(Error::Kind::value,
             "einsum: subscripts are letters and at most one ... for each operand, with commas "
             "between them and -> before the result's");
    }
  }
  return labels;
}

/// The axes that `...` covers, and then, in order, the letters that stand once.
Labels implicit_output(const Labels& all, std::size_t batch_rank) {
  Labels output = batch_labels(batch_rank);
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) output += letter;
  }
  return output;
}

void check_output(const Labels& output, const Labels& all, std::size_t batch_rank) {
  if (batch_rank > 0 && !has(output, '1')) {
    refuse(Error::Kind::value, "einsum: the result needs ... too, since it covers some axes");
  }
  for (std::size_t at = 0; at < output.size(); ++at) {
    if (has(all, output[at]) && output.find(output[at]) == at) continue;
    refuse(Error::Kind::value, "einsum: the result's subscript '{}' {}", output[at],
           has(all, output[at]) ? "stands twice" : "is in no operand");
  }
}

}  // namespace

Object matmul(const Call& call) {
  require_axes(call);
  Contraction contraction = of_two(call);
  const std::size_t a = contraction.rank(0);
  const std::size_t b = contraction.rank(1);
  const auto batch = [](std::size_t rank) {
    return batch_labels(std::max<std::size_t>(rank, 2) - 2);
  };
  const Labels row = a > 1 ? "i" : "";
  const Labels column = b > 1 ? "j" : "";
  return contraction.result(std::array{batch(a) + row + "k", batch(b) + "k" + column},
                            batch(std::max(a, b)) + row + column, "k");
}

Object dot(const Call& call) {
  Contraction contraction = of_two(call);
  const std::size_t a = contraction.rank(0);
  const std::size_t b = contraction.rank(1);
  if (a == 0 || b == 0) return over_pairs(std::move(contraction), {}, {});
  return over_pairs(std::move(contraction), std::array{a - 1},
                    std::array{std::max<std::size_t>(b, 2) - 2});
}

Object vecdot(const Call& call) {
  require_axes(call);
  Contraction contraction = of_two(call);
  std::array<Labels, 2> labels;
  for (const std::size_t at : {0, 1}) {
    const std::size_t rank = contraction.rank(at);
    labels[at] = batch_labels(rank - 1) + 'k';
    std::rotate(labels[at].begin() + call.axis_or(2, -1, rank), labels[at].end() - 1,
                labels[at].end());
  }
  return contraction.result(
      labels, batch_labels(std::max(contraction.rank(0), contraction.rank(1)) - 1), "k");
}

Object outer(const Call& call) {
  const std::array<Object, 2> rows = {flattened(call.tensor(0)), flattened(call.tensor(1))};
  return over_pairs({call, rows}, {}, {});
}

Object tensordot(const Call& call) {
  Contraction contraction = of_two(call);
  std::array<Permutation, 2> axes;
  if (!call[2].is_sequence()) {
    const std::int64_t count = call.integer_or(2, 2);
    if (count < 0 || std::cmp_greater(count, std::min(contraction.rank(0), contraction.rank(1)))) {
      refuse(Error::Kind::value, "tensordot cannot sum over {} axes of {} and {}", count,
             describe(call.tensor(0)), describe(call.tensor(1)));
    }
    for (std::size_t at = 0; std::cmp_less(at, count); ++at) {
      axes[0].push_back(contraction.rank(0) - static_cast<std::size_t>(count) + at);
      axes[1].push_back(at);
    }
    return over_pairs(std::move(contraction), axes[0], axes[1]);
  }
  if (call[2].count != 2)
    call.refuse_argument(2, "a count, or the axes of each of the two operands");
  for (const std::size_t at : {0, 1}) {
    const Object& given = call.items(2)[at];
    for (const Object& item :
         given.is_sequence() ? call.tracer.items(given) : std::span(&given, 1)) {
      const std::size_t axis = call.axis(item, contraction.rank(at));
      if (std::ranges::count(axes[at], axis) > 0) {
        refuse(Error::Kind::value, "tensordot: axis {} is named twice", axis);
      }
      axes[at].push_back(axis);
    }
  }
  if (axes[0].size() != axes[1].size()) {
    refuse(Error::Kind::value, "tensordot needs as many axes of each operand, not {} and {}",
           axes[0].size(), axes[1].size());
  }
  return over_pairs(std::move(contraction), axes[0], axes[1]);
}

Object einsum(const Call& call) {
  if (call[0].kind != Object::Kind::word)
    call.refuse_argument(0, "subscripts such as \"ij,jk->ik\"");
  std::string text(call.tracer.text_of(call[0]));
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view inputs = std::string_view(text).substr(0, arrow);
  const std::span<const Object> operands = call.items(1);
  if (const auto count = std::ranges::count(inputs, ',') + 1; count != std::ssize(operands)) {
    refuse(Error::Kind::value, "einsum has subscripts for {} operands, and was given {}", count,
           operands.size());
  }

  Contraction contraction(call, operands);
  std::vector<Labels> labels;
  Labels all;
  std::size_t batch_rank = 0;
  for (std::size_t at = 0; at < operands.size(); ++at) {
    const std::string_view own = inputs.substr(0, inputs.find(','));
    inputs.remove_prefix(std::min(own.size() + 1, inputs.size()));
    const std::size_t rank = contraction.rank(at);
    const std::size_t spare = rank - std::min(rank, read_subscripts(own, 0).size());
    all += labels.emplace_back(read_subscripts(own, spare));
    if (labels.back().size() != rank) {
      refuse(Error::Kind::value,
             "einsum: the subscripts \"{:.64}\" do not suit {}, which has {} axes", own,
             call.tracer.describe(operands[at]), rank);
    }
    batch_rank = std::max(batch_rank, spare);
  }
  const Labels output = arrow == std::string::npos
                            ? implicit_output(all, batch_rank)
                            : read_subscripts(std::string_view(text).substr(arrow + 2), batch_rank);
  check_output(output, all, batch_rank);
  return contraction.result(labels, output, "");
}

}  // namespace kiln::ir::lang::define
