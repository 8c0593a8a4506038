// The oracle's reductions, and the functions that it defines in terms of others.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tests/support/oracle.hpp"
#include "tests/support/philox.hpp"

namespace kiln::test {
namespace {

using Value = Oracle::Value;
using Kind = Value::Kind;

struct Parameter {
  std::string name;
  Value otherwise = {};
};

struct Definition {
  std::vector<Parameter> parameters;
  std::string body = {};  ///< Empty for a function that `Oracle::call` computes itself.
};

Value of(const Tensor& tensor) { return {Kind::tensor, tensor}; }

const std::vector<Parameter> kReduction = {{"x"}, {"axis"}, {"keepdims", of(number(0))}};
const std::vector<Parameter> kMoment = {{"x"}, {"axis"}, kReduction[2], {"ddof", of(number(0))}};
const std::vector<Parameter> kRows = {{"x"}, {"axis", of(number(-1))}, {"eps", of(number(1e-5))}};
const std::vector<Parameter> kJoin = {{"x"}, {"axis", of(number(0))}};

const std::map<std::string, Definition> kDefinitions = {
    {"square", {{{"x"}}, "x * x"}},
    {"stop_gradient", {{{"x"}}, "x"}},
    {"relu", {{{"x"}}, "maximum(x, 0)"}},
    {"clip", {{{"x"}, {"a"}, {"b"}}, "minimum(maximum(x, a), b)"}},
    {"leaky_relu", {{{"x"}, {"slope", of(number(0.01))}}, "where(x < 0, x * slope, x)"}},
    {"elu", {{{"x"}, {"alpha", of(number(1))}}, "where(x > 0, x, alpha * expm1(x))"}},
    {"any", {kReduction, "sum(x != 0, axis, keepdims) > 0"}},
    {"all", {kReduction, "sum(x == 0, axis, keepdims) == 0"}},
    {"mean", {kReduction, "sum(x * 1.0, axis, keepdims) / count(x, axis)"}},
    {"var",
     {kMoment, "sum((x - mean(x, axis, True)) ** 2, axis, keepdims) / (count(x, axis) - ddof)"}},
    {"std", {kMoment, "sqrt(var(x, axis, keepdims, ddof))"}},
    {"softmax", {kRows, "exp(log_softmax(x, axis))"}},
    {"log_softmax", {kRows, "d = x * 1.0 - max(x, axis, True); d - log(sum(exp(d), axis, True))"}},
    {"rms_norm", {kRows, "x / sqrt(mean((x * 1.0) ** 2, axis, True) + eps)"}},
    {"layer_norm", {kRows, "rms_norm(x - mean(x, axis, True), axis, eps)"}},
    {"vecdot", {{{"a"}, {"b"}}, "sum(a * b, -1)"}},
    {"sum", {kReduction}},
    {"prod", {kReduction}},
    {"max", {kReduction}},
    {"min", {kReduction}},
    {"argmax", {kReduction}},
    {"argmin", {kReduction}},
    {"logsumexp", {kReduction}},
    {"count", {kReduction}},
    {"flip", {kReduction}},
    {"transpose", {kReduction}},
    {"concatenate", {kJoin}},
    {"stack", {kJoin}},
    {"take", {{{"x"}, {"indices"}, {"axis"}}}},
    {"take_along_axis", {{{"x"}, {"indices"}, kRows[1]}}},
};

/// The axes that an argument names, in order; all of them for `None`.
Ints axes_of(const Value& axis, std::size_t rank) {
  Ints axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (axis.kind == Kind::none) return axes;
  axes = integers_of(axis);
  for (std::int64_t& each : axes) each = static_cast<std::int64_t>(axis_of(each, rank));
  std::ranges::sort(axes);
  return axes;
}

/// The first NaN, else the first extreme.
std::size_t winner(std::span<const Real> row, bool largest) {
  if (row.empty()) throw Invalid("no elements");
  auto found = std::ranges::find_if(row, [](Real value) { return std::isnan(value); });
  if (found == row.end())
    found = largest ? std::ranges::max_element(row) : std::ranges::min_element(row);
  return static_cast<std::size_t>(found - row.begin());
}

/// By halves, since even `long double` would lose a long row of small `f64` terms one by one.
Real float_sum(std::span<const Real> row) {
  if (row.size() <= 8) return std::accumulate(row.begin(), row.end(), 0.0L);
  return float_sum(row.first(row.size() / 2)) + float_sum(row.subspan(row.size() / 2));
}

Real total(std::span<const Real> row, DType type, bool product) {
  if (is_float(type)) {
    return product ? std::accumulate(row.begin(), row.end(), 1.0L, std::multiplies())
                   : float_sum(row);
  }
  std::uint64_t so_far = product ? 1 : 0;
  for (const Real value : row) {
    const auto term = value < 0 ? std::uint64_t(std::int64_t(value)) : std::uint64_t(value);
    so_far = product ? so_far * term : so_far + term;
  }
  return type == DType::u64 ? Real(so_far) : Real(std::int64_t(so_far));
}

Real reduce_row(const std::string& name, std::span<const Real> row, DType type) {
  if (name == "sum" || name == "prod") return total(row, type, name == "prod");
  if (name == "max" || name == "min") return row[winner(row, name == "max")];
  if (name != "logsumexp") return static_cast<Real>(winner(row, name == "argmax"));
  const Real peak = row.empty() ? -HUGE_VALL : row[winner(row, true)];
  if (!std::isfinite(peak)) return peak;
  Real sum = 0;
  for (const Real value : row) sum += std::exp(value - peak);
  return peak + std::log(sum);
}

Tensor bitcast(const Tensor& x, DType type) {
  if (size_of(type) != size_of(x.type)) throw Invalid("sizes differ");
  Tensor result = cast(x, x.type);
  result.type = type;
  for (Real& value : result.values) {
    std::array<std::byte, 8> bytes{};
    store(bytes.data(), x.type, value);
    value = load(bytes.data(), type);
  }
  return result;
}

/// The highest byte of each word of the random stream.
Tensor philox_bytes(std::int64_t seed, const Ints& shape) {
  Tensor result = filled(DType::u8, shape, 0);
  for (std::uint32_t at = 0; at < result.values.size(); ++at)
    result.values[at] = philox({at / 4, 0, 0, 0}, seed)[at % 4] >> 24U;
  return result;
}

}  // namespace

Tensor Oracle::reduce(const std::string& name, const Tensor& x, const Value& axis,
                      bool keepdims) const {
  DType type = name == "logsumexp" ? float_type(x.type) : x.type;
  if (name == "sum" || name == "prod") type = total_type(type);
  const Ints reduced = axes_of(axis, x.shape.size());
  Ints order;
  Ints shape;
  std::size_t length = 1;
  for (std::int64_t at = 0; const std::int64_t extent : x.shape) {
    const bool kept = std::ranges::count(reduced, at++) == 0;
    if (kept) order.push_back(at - 1);
    if (kept || keepdims) shape.push_back(kept ? extent : 1);
    if (!kept) length *= static_cast<std::size_t>(extent);
  }
  if (length == 0) reduce_row(name, {}, type);  // Some are refused even where there are no rows.
  order.insert(order.end(), reduced.begin(), reduced.end());
  const Tensor rows = transpose(as(x, type), order);
  Tensor result = filled(name.starts_with("arg") ? DType::i64 : type, shape, 0);
  for (std::size_t at = 0; at < result.values.size(); ++at) {
    const Real value = reduce_row(name, std::span(rows.values).subspan(at * length, length), type);
    result.values[at] = is_float(result.type) ? settle(value, type) : value;
  }
  return result;
}

Tensor Oracle::concatenate(const Value& parts, std::int64_t axis, bool new_axis) const {
  std::vector<Tensor> tensors;
  tensors.reserve(parts.items.size());
  for (const Value& part : parts.items) tensors.push_back(part.tensor);
  const std::size_t rank = tensors[0].shape.size() + (new_axis ? 1 : 0);
  const auto along = static_cast<std::ptrdiff_t>(axis_of(axis, rank));
  Tensor result = {common_type(tensors)};
  std::int64_t length = 0;
  for (Tensor& part : tensors) {
    part = as(part, result.type);
    if (part.shape.size() + (new_axis ? 1 : 0) != rank) throw Invalid("ranks differ");
    if (new_axis) part.shape.insert(part.shape.begin() + along, 1);
    length += std::exchange(part.shape.begin()[along], 0);
    if (part.shape != tensors[0].shape) throw Invalid("shapes differ");
  }
  result.shape = tensors[0].shape;
  result.shape.begin()[along] = length;
  const std::int64_t outer = count_of({result.shape.begin(), result.shape.begin() + along});
  for (std::int64_t o = 0; o < outer; ++o) {
    for (const Tensor& part : tensors) {
      const std::int64_t chunk = std::ssize(part.values) / outer;
      std::copy_n(part.values.begin() + (o * chunk), chunk, std::back_inserter(result.values));
    }
  }
  return result;
}

Tensor Oracle::where(const Tensor& condition, const Tensor& a, const Tensor& b) const {
  const Ints shape = broadcast_shape(condition.shape, broadcast_shape(a.shape, b.shape));
  const Tensor mask = broadcast_to(condition, shape);
  const Tensor chosen = broadcast_to(as(a, common_type({a, b})), shape);
  Tensor result = broadcast_to(as(b, chosen.type), shape);
  for (std::size_t at = 0; at < mask.values.size(); ++at) {
    if (mask.values[at] != 0) result.values[at] = chosen.values[at];
  }
  return result;
}

Value Oracle::call(const std::string& name, const std::vector<Value>& arguments,
                   const Keywords& keywords) {
  const Tensor& x = arguments.at(0).tensor;
  if (name == "astype") return of(cast(x, arguments[1].tensor.type));
  if (name == "bitcast") return of(bitcast(x, arguments[1].tensor.type));
  if (const std::optional<Tensor> moved = rearrange(name, arguments)) return of(*moved);
  if (const std::optional<Tensor> made = serial(name, arguments)) return of(*made);
  if (name == "broadcast_to") {
    return of(broadcast_to(as(x, common_type({x})), integers_of(arguments[1])));
  }
  if (name == "philox_bytes")
    return of(philox_bytes(integer_of(arguments[0]), integers_of(arguments[1])));
  if (name == "reshape") {
    const Value loose = {Kind::tuple, {}, {arguments.begin() + 1, arguments.end()}};
    return of(reshape(x, integers_of(arguments.size() == 2 ? arguments[1] : loose)));
  }
  if (name == "arange") {
    Tensor counted = filled(DType::i32, {integer_of(arguments[0])}, 0);
    std::iota(counted.values.begin(), counted.values.end(), 0);
    return of(counted);
  }
  if (name == "where") return of(where(x, arguments[1].tensor, arguments[2].tensor));

  const auto definition = kDefinitions.find(name);
  if (definition == kDefinitions.end()) {
    std::vector<Tensor> operands;
    operands.reserve(arguments.size());
    for (const Value& argument : arguments) operands.push_back(argument.tensor);
    return of(map(name, operands));
  }
  Oracle inner(precision_);
  for (std::size_t at = 0; const auto& [parameter, otherwise] : definition->second.parameters) {
    const Value& unnamed = at < arguments.size() ? arguments[at] : otherwise;
    inner.variables_[parameter] = keywords.contains(parameter) ? keywords.at(parameter) : unnamed;
    ++at;
  }
  if (const std::string& body = definition->second.body; !body.empty()) {
    // The last statement is assigned, since `run` would round it as a result.
    const std::size_t last = body.find(';') == std::string::npos ? 0 : body.find(';') + 1;
    inner.run(std::string(body).insert(last, "result = "));
    return inner.variables_["result"];
  }

  const Value& axis = inner.variables_["axis"];
  const bool all_axes = axis.kind == Kind::none;
  if (name == "concatenate" || name == "stack") {
    return of(concatenate(arguments[0], integer_of(axis), name == "stack"));
  }
  if (name == "take") {
    return of(all_axes ? take(reshape(x, {-1}), arguments[1].tensor, 0)
                       : take(x, arguments[1].tensor, integer_of(axis)));
  }
  if (name == "take_along_axis")
    return of(take_along_axis(x, arguments[1].tensor, integer_of(axis)));
  const Ints axes = axes_of(axis, x.shape.size());
  if (name == "flip") return of(flip(x, axes));
  if (name == "transpose") {
    return of(transpose(x, all_axes ? Ints(axes.rbegin(), axes.rend()) : integers_of(axis)));
  }
  if (name == "count") {
    Tensor count = number(1);
    for (const std::int64_t each : axes) count.values[0] *= Real(x.shape.begin()[each]);
    return of(count);
  }
  return of(reduce(name, x, axis, integer_of(inner.variables_["keepdims"]) != 0));
}

}  // namespace kiln::test
