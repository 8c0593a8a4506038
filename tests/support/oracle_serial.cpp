// The oracle's scans, scatters and sorts, each a plain loop over one row at a time.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

using Value = Oracle::Value;
using Row = std::vector<Real>;

/// Replaces each row along the axis by `change(row, where its elements stand)`, of that length.
template <class Change>
Tensor by_rows(const Tensor& x, std::size_t axis, std::int64_t length, const Change& change) {
  Ints shape = x.shape;
  shape[axis] = length;
  Tensor result = filled(x.type, shape, 0);
  const Ints from = packed_strides(x.shape);
  const Ints to = packed_strides(shape);
  shape[axis] = 1;
  const Ints targets = offsets(shape, to);
  for (std::size_t at = 0; const std::int64_t start : offsets(shape, from)) {
    const Ints places = offsets({x.shape[axis]}, {from[axis]}, start);
    Row row;
    for (const std::int64_t place : places) row.push_back(x.values[place]);
    std::int64_t target = targets[at++];
    for (const Real value : change(row, places))
      result.values[std::exchange(target, target + to[axis])] = value;
  }
  return result;
}

Ints ranked(const Row& row, bool descending) {
  Ints order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) {
    if (descending) std::swap(a, b);
    return row[a] < row[b] || (std::isnan(row[b]) && !std::isnan(row[a]));
  });
  return order;
}

Tensor in_order(const std::string& name, const Tensor& x, const std::vector<Value>& arguments) {
  const bool is_top = name.ends_with("topk");
  const std::size_t axis = axis_of(integer_of(arguments.at(is_top ? 2 : 1)), x.shape.size());
  const std::int64_t count = is_top ? integer_of(arguments[1]) : x.shape[axis];
  if (count > x.shape[axis]) throw Invalid("there are not so many elements");
  Tensor result = by_rows(x, axis, count, [&](const Row& row, const Ints&) {
    Ints order = ranked(row, is_top);
    order.resize(count);
    Row picked;
    for (const std::int64_t at : order) picked.push_back(name[0] == 'a' ? Real(at) : row[at]);
    return picked;
  });
  if (name[0] == 'a') result.type = DType::i64;
  return result;
}

}  // namespace

Tensor Oracle::scan(const std::string& combine, const Tensor& x, const Tensor* factors,
                    std::int64_t axis) const {
  const auto one = [&](Real value) { return Tensor{x.type, {}, {value}}; };
  const std::size_t along = axis_of(axis, x.shape.size());
  return by_rows(x, along, x.shape[along], [&](Row row, const Ints& places) {
    for (std::size_t at = factors != nullptr ? 0 : 1; at < row.size(); ++at) {
      Tensor state = one(at == 0 ? 0 : row[at - 1]);
      if (factors != nullptr) state = map("*", {state, one(factors->values[places[at]])});
      row[at] = map(combine, {state, one(row[at])}).values[0];
    }
    return row;
  });
}

Tensor Oracle::scatter(bool adds, const Tensor& x, const Tensor& indices, const Tensor& updates,
                       std::int64_t axis) const {
  Tensor table = as(x, common_type({x, updates}));
  // Looking the indices up in a table of positions shows where each update goes.
  Tensor positions = filled(DType::i64, table.shape, 0);
  std::iota(positions.values.begin(), positions.values.end(), 0);
  const Tensor targets = take(positions, indices, axis);
  const Tensor stretched = broadcast_to(as(updates, table.type), targets.shape);
  for (std::size_t at = 0; const Real update : stretched.values) {
    Real& element = table.values[static_cast<std::size_t>(targets.values[at++])];
    element = !adds ? update
                    : map("+", {{table.type, {}, {element}}, {table.type, {}, {update}}}).values[0];
  }
  return table;
}

Tensor Oracle::median(const Tensor& x, std::int64_t axis) const {
  const std::size_t along = axis_of(axis, x.shape.size());
  if (x.shape[along] == 0) throw Invalid("the oracle takes no median of nothing");
  const DType type = float_type(x.type);
  Tensor result = by_rows(as(x, type), along, 1, [&](const Row& row, const Ints&) {
    const Ints order = ranked(row, false);
    const Real middle = (row[order[(row.size() - 1) / 2]] + row[order[row.size() / 2]]) / 2;
    return Row{std::isnan(row[order.back()]) ? row[order.back()] : settle(middle, type)};
  });
  result.shape.erase(result.shape.begin() + static_cast<std::ptrdiff_t>(along));
  return result;
}

std::optional<Tensor> Oracle::serial(const std::string& name,
                                     const std::vector<Value>& arguments) const {
  const auto tensor = [&](std::size_t at) { return arguments.at(at).tensor; };
  const auto integer = [&](std::size_t at) { return integer_of(arguments.at(at)); };
  const auto widened = [&](std::size_t at) { return as(tensor(at), total_type(tensor(at).type)); };
  if (name == "cumsum") return scan("+", widened(0), nullptr, integer(1));
  if (name == "cumprod") return scan("*", widened(0), nullptr, integer(1));
  if (name == "cummax") return scan("maximum", tensor(0), nullptr, integer(1));
  if (name == "cummin") return scan("minimum", tensor(0), nullptr, integer(1));
  if (name == "linear_scan") {
    const DType type = total_type(common_type({tensor(0), tensor(1)}));
    const Ints shape = broadcast_shape(tensor(0).shape, tensor(1).shape);
    const Tensor factors = broadcast_to(as(tensor(0), type), shape);
    return scan("+", broadcast_to(as(tensor(1), type), shape), &factors, integer(2));
  }
  if (name.starts_with("scatter"))
    return scatter(name == "scatter_add", tensor(0), tensor(1), tensor(2), integer(3));
  if (name == "bincount") {
    const Tensor weights =
        arguments.at(1).kind == Value::Kind::none ? filled(DType::i64, {}, 1) : widened(1);
    return scatter(true, filled(weights.type, {integer(2)}, 0), tensor(0), weights, 0);
  }
  if (name.ends_with("sort") || name.ends_with("topk")) return in_order(name, tensor(0), arguments);
  if (name == "median") return median(tensor(0), integer(1));
  return std::nullopt;
}

}  // namespace kiln::test
