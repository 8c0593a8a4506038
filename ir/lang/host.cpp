#include "ir/lang/host.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "ir/graph/print.hpp"

namespace kiln::ir::lang {
namespace {

template <class T>
void store(std::uint64_t& word, T value) {
  std::memcpy(&word, &value, sizeof value);
}

void store_element(std::uint64_t& word, Number number, Type type) {
  const std::int64_t immediate = number.to_immediate(type);
  if (compute_type(type) == Type::f32) {
    return store(word, static_cast<float>(std::bit_cast<double>(immediate)));
  }
  if (size_of(type) == 1) return store(word, static_cast<std::uint8_t>(immediate));
  if (size_of(type) == 2) return store(word, static_cast<std::uint16_t>(immediate));
  if (size_of(type) == 4) return store(word, static_cast<std::uint32_t>(immediate));
  store(word, immediate);
}

std::string_view cause_of(Fault fault) {
  switch (fault) {
    case Fault::overflow:
      return "overflows the integers that are held exactly; make one operand a float";
    case Fault::zero_division:
      return "divides by zero";
    case Fault::negative_shift:
      return "shifts by a negative count";
    case Fault::negative_power:
      return "is no integer; make one operand a float";
    case Fault::none:
    case Fault::no_rule:
      break;
  }
  internal_error("an operation has no rule for plain numbers");
}

}  // namespace

/// A count is too large, a step has a fault, or a slot's number does not fit its type.
struct HostProgram::Failure {
  std::int64_t count = 0;
  Fault fault = Fault::none;
  Op op = Op::add;
  Slot slot = {};
  std::array<Number, 3> numbers;
};

std::int32_t HostProgram::add_argument(std::string name, Number::Sort sort) {
  const auto source = static_cast<int>(argument_names_.size());
  argument_names_.push_back(std::move(name));
  return add_step({.kind = Step::Kind::argument, .sort = sort, .source = source});
}

std::int32_t HostProgram::add_step(const Step& step) {
  steps_.push_back(step);
  return static_cast<std::int32_t>(steps_.size() - 1);
}

std::int32_t HostProgram::add_slot(const Slot& slot) {
  slots_.push_back(slot);
  return static_cast<std::int32_t>(slots_.size() - 1);
}

std::string HostProgram::name_of(std::int32_t step) const {
  const Step& named = (*this)[step];
  if (named.kind == Step::Kind::extent) return to_string(Extent::symbolic(named.source));
  if (named.kind != Step::Kind::argument) return {};
  return argument_names_[static_cast<std::size_t>(named.source)];
}

bool HostProgram::run(std::span<const Number> numbers, std::span<const std::int64_t> extents,
                      std::span<std::uint64_t> words, Failure& failure) const noexcept {
  const std::span<std::uint64_t> values = words.subspan(slots_.size());
  const auto value_of = [&](std::int32_t step) {
    Number value;
    std::memcpy(static_cast<void*>(&value), &values[kNumberWords * step], sizeof value);
    return value;
  };

  for (std::size_t at = 0; at < steps_.size(); ++at) {
    const Step& step = steps_[at];
    const auto source = static_cast<std::size_t>(step.source);
    Number value = step.literal;
    if (step.kind == Step::Kind::argument) value = numbers[source];
    if (step.kind == Step::Kind::extent) value = Number::of_integer(extents[source]);
    if (step.kind == Step::Kind::count && extents[source] > kMaxCount) {
      failure.count = extents[source];
      return false;
    }
    if (step.kind == Step::Kind::operation) {
      const auto operands =
          std::span(failure.numbers).first(std::min(step.operands.size(), failure.numbers.size()));
      for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = value_of(step.operands[i]);
      failure.op = step.op;
      failure.fault = compute(step.op, operands, value);
      if (failure.fault != Fault::none) return false;
    }
    std::memcpy(&values[kNumberWords * at], &value, sizeof value);
  }

  for (std::size_t at = 0; at < slots_.size(); ++at) {
    failure.slot = slots_[at];
    failure.numbers[0] = value_of(slots_[at].step);
    if (slots_[at].nearest) failure.numbers[0] = failure.numbers[0].nearest(slots_[at].type);
    if (!failure.numbers[0].fits(slots_[at].type)) return false;
    store_element(words[at], failure.numbers[0], slots_[at].type);
  }
  return true;
}

bool HostProgram::evaluate(std::span<const Number> numbers, std::span<const std::int64_t> extents,
                           std::span<std::uint64_t> words) const noexcept {
  Failure failure;
  return run(numbers, extents, words, failure);
}

Error HostProgram::explain_failure(std::span<const Number> numbers,
                                   std::span<const std::int64_t> extents) const {
  std::vector<std::uint64_t> words(word_count());
  Failure failure;
  ensure(!run(numbers, extents, words, failure), "no failure to explain");
  if (failure.count != 0) return count_error(failure.count);
  if (failure.fault == Fault::none) {
    return misfit_error(name_of(failure.slot.step), failure.numbers[0], failure.slot.type);
  }
  const auto count = static_cast<std::size_t>(info(failure.op).arity);
  return arithmetic_error(failure.fault, failure.op, std::span(failure.numbers).first(count));
}

Error arithmetic_error(Fault fault, Op op, std::span<const Number> operands) {
  std::string list;
  for (const Number operand : operands) list += (list.empty() ? "" : ", ") + to_string(operand);
  return {Error::Kind::value,
          fmt::format("{}({}) of plain numbers {}", info(op).name, list, cause_of(fault))};
}

Error misfit_error(const std::string& name, Number number, Type type) {
  return {Error::Kind::value,
          fmt::format("the integer {}{}{} does not fit {}, the type that it is used in; convert "
                      "to a wider type first, with astype",
                      name, name.empty() ? "" : " = ", to_string(number), name_of(type))};
}

Error count_error(std::int64_t count) {
  return {Error::Kind::limit,
          fmt::format("arange counts in i32, so it cannot give {} numbers", count)};
}

}  // namespace kiln::ir::lang
