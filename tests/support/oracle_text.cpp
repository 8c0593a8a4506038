// The oracle evaluates text as it reads it.

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "tests/support/oracle.hpp"

namespace kiln::test {
namespace {

using Value = Oracle::Value;
using Kind = Value::Kind;

/// From the loosest to the tightest. A symbol comes before any that it starts with.
const std::vector<std::vector<std::string_view>> kLevels = {{"<=", ">=", "==", "!=", "<", ">"},
                                                            {"|"},
                                                            {"^"},
                                                            {"&"},
                                                            {"<<", ">>"},
                                                            {"+", "-"},
                                                            {"*", "//", "/", "%"}};

Value literal(DType type, Real value) { return {Kind::tensor, {type, {}, {value}, true}}; }

}  // namespace

void Oracle::define(const std::string& name, const Tensor& tensor) {
  variables_[name] = {Kind::tensor, tensor};
  if (tensor.type != DType::boolean) return;
  for (Real& value : variables_[name].tensor.values) value = value != 0 ? 1 : 0;
}

const Tensor& Oracle::variable(const std::string& name) const { return variables_.at(name).tensor; }

std::vector<Tensor> Oracle::run(std::string_view text) {
  rest_ = text;
  for (;;) {
    const std::string_view statement = rest_;
    const std::string name = word();
    if (accept("==") || !accept("=")) {
      rest_ = statement;
      break;
    }
    Value value = expression();
    variables_[name] = std::move(value);
    if (!accept(";")) return {};
  }
  std::vector<Tensor> results;
  for (const Value& item : sequence("", true).items) {
    const Tensor result = as(item.tensor, common_type({item.tensor}));
    const bool unrounded = precision_ == Precision::wide && is_float(result.type);
    results.push_back(unrounded ? result : cast(result, result.type));
  }
  if (!rest_.empty()) throw std::logic_error("the oracle cannot read " + std::string(rest_));
  return results;
}

bool Oracle::accept(std::string_view symbol) {
  while (rest_.starts_with(' ') || rest_.starts_with('\n')) rest_.remove_prefix(1);
  if (!rest_.starts_with(symbol)) return false;
  rest_.remove_prefix(symbol.size());
  return true;
}

std::string Oracle::word() {
  accept("");
  const auto ends = [](char c) { return std::isalnum(c) == 0 && c != '_'; };
  std::string word(rest_.begin(), std::ranges::find_if(rest_, ends));
  rest_.remove_prefix(word.size());
  return word;
}

Value Oracle::expression(int level) {
  if (level == std::ssize(kLevels)) return operand();
  Value left = expression(level + 1);
  const auto& symbols = kLevels[static_cast<std::size_t>(level)];
  for (;;) {
    const auto symbol = std::ranges::find_if(symbols, [&](auto each) { return accept(each); });
    if (symbol == symbols.end()) return left;
    left.tensor = map(std::string(*symbol), {left.tensor, expression(level + 1).tensor});
  }
}

Value Oracle::operand() {
  if (accept("-")) return {Kind::tensor, map("negative", {operand().tensor})};
  if (accept("~")) return {Kind::tensor, map("~", {operand().tensor})};
  Value value = atom();
  for (;;) {
    if (accept("[")) {
      value.tensor = subscript(value.tensor, sequence("]", true));
    } else if (accept(".shape")) {
      Value shape{Kind::tuple};
      for (const std::int64_t length : value.tensor.shape)
        shape.items.push_back(literal(DType::i64, static_cast<Real>(length)));
      value = accept("[")
                  ? shape.items[axis_of(integer_of(sequence("]", false)), shape.items.size())]
                  : shape;
    } else if (accept(".T")) {
      value = call("transpose", {value}, {});
    } else if (accept(".")) {
      const std::string name = word();
      accept("(");
      value = call_with(name, {value});
    } else {
      break;
    }
  }
  if (accept("**")) value.tensor = map("power", {value.tensor, operand().tensor});
  return value;
}

Value Oracle::atom() {
  if (accept("(")) return sequence(")", false);
  if (accept("[")) return sequence("]", true);
  if (accept("'")) {
    Value quoted{.kind = Kind::word, .word = word()};
    accept("'");
    return quoted;
  }
  if (accept("...")) return {Kind::ellipsis};
  if (!rest_.empty() && std::isdigit(rest_[0]) != 0) {
    const std::string digits(rest_.substr(0, 40));
    char* end = nullptr;
    const Real value = std::strtold(digits.c_str(), &end);
    const auto length = static_cast<std::size_t>(end - digits.c_str());
    rest_.remove_prefix(length);
    const bool whole = digits.find_first_not_of("0123456789") >= length;
    return whole ? literal(DType::i64, value) : literal(DType::f64, std::stod(digits));
  }
  const std::string name = word();
  if (accept("(")) return call_with(name, {});
  if (name == "None") return {};
  if (name == "True" || name == "False") return literal(DType::boolean, name == "True" ? 1 : 0);
  if (name == "pi") return literal(DType::f64, std::numbers::pi);
  if (name == "inf" || name == "nan") return literal(DType::f64, std::stod(name));
  for (const DType type : kTypes) {
    if (name == type_name(type)) return {Kind::type, {type}};
  }
  return variables_.at(name);
}

/// Items, which may be slices, up to a closing bracket or the end of the text.
Value Oracle::sequence(std::string_view closing, bool always_tuple) {
  const auto part = [&] {
    accept("");
    return rest_.find_first_of(":,]") == 0 ? Value() : expression();
  };
  Value tuple{Kind::tuple};
  bool comma = true;
  while (closing.empty() ? comma : !accept(closing)) {
    Value item = part();
    if (accept(":")) {
      item = {Kind::slice, {}, {item, part(), {}}};
      if (accept(":")) item.items[2] = part();
    }
    tuple.items.push_back(std::move(item));
    comma = accept(",");
  }
  return always_tuple || comma || tuple.items.size() > 1 ? tuple : tuple.items[0];
}

Value Oracle::call_with(const std::string& name, std::vector<Value> arguments) {
  Keywords keywords;
  for (; !accept(")"); accept(",")) {
    const std::string_view start = rest_;
    const std::string keyword = word();
    if (!accept("==") && accept("=")) {
      keywords[keyword] = expression();
    } else {
      rest_ = start;
      arguments.push_back(expression());
    }
  }
  return call(name, arguments, keywords);
}

}  // namespace kiln::test
