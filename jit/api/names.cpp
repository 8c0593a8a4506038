#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <kiln/prepared.hpp>
#include <kiln/types.hpp>

#include "ir/lang/tracer.hpp"
#include "jit/api/enums.hpp"
#include "jit/compile/targets.hpp"

namespace kiln {
namespace {

struct NamedAccuracy {
  Accuracy value;
  std::string_view name;
};

constexpr auto kAccuracyNames = std::to_array<NamedAccuracy>(
    {{Accuracy::precise, "precise"}, {Accuracy::fast, "fast"}, {Accuracy::coarse, "coarse"}});

/// Empty for a number that is none of the enumerators.
std::string_view name_in(const auto& table, auto value) {
  const auto* found = std::ranges::find_if(table, [&](auto row) { return row.value == value; });
  return found != table.end() ? found->name : "";
}

/// The enumerators run from 0 without a gap, and no other number has a name.
template <class Enum>
Enum parse(std::string_view name, const char* what) {
  const auto name_at = [](int at) { return name_of(static_cast<Enum>(at)); };
  std::string known;
  for (int at = 0; !name_at(at).empty(); ++at) {
    if (name == name_at(at)) return static_cast<Enum>(at);
    if (at > 0) known += name_at(at + 1).empty() ? " or " : ", ";
    known += name_at(at);
  }
  throw Error(Error::Kind::value, fmt::format("unknown {} '{}': use {}", what, name, known));
}

}  // namespace

std::string_view name_of(DType type) noexcept {
  if (detail::is_complex(type)) return ir::lang::complex_name(detail::to_ir(type));
  return detail::is_known(type) ? ir::name_of(detail::to_ir(type)) : "";
}
std::string_view name_of(Target target) noexcept { return name_in(detail::kTargets, target); }
std::string_view name_of(Accuracy accuracy) noexcept { return name_in(kAccuracyNames, accuracy); }

DType parse_dtype(std::string_view name) { return parse<DType>(name, "type"); }
Target parse_target(std::string_view name) { return parse<Target>(name, "target"); }
Accuracy parse_accuracy(std::string_view name) { return parse<Accuracy>(name, "accuracy"); }

const char* describe(Status status) noexcept {
  switch (status) {
    case Status::ok:
      return "the run succeeded";
    case Status::mismatch:
      return "the arguments are not of the prepared signature, or lack data";
    case Status::overlap:
      return "an output overlaps itself, another output, or an input that would need a copy";
    case Status::small_workspace:
      return "the workspace is too small";
    case Status::no_such_part:
      return "the stage or the part is out of range";
    case Status::number_out_of_range:
      return "a plain number is out of range for the operation or the type that it meets";
    case Status::index_out_of_range:
      return "an index is out of range";
    case Status::stopped:
      return "the run was stopped before it finished";
    case Status::device_failed:
      return "the GPU's driver refused the run";
  }
  return "unknown status";
}

}  // namespace kiln
