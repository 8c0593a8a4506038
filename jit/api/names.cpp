#include <fmt/core.h>

#include <array>
#include <kiln/prepared.hpp>
#include <kiln/types.hpp>

#include "ir/type.hpp"

namespace kiln {
namespace {

constexpr std::array<std::string_view, 5> kTargets = {"automatic", "avx512", "avx2", "llvm",
                                                      "fallback"};
constexpr std::array<std::string_view, 3> kAccuracies = {"precise", "fast", "coarse"};

template <class Enum>
Enum parse(std::string_view name, std::size_t count, const char* what) {
  std::string known;
  for (std::size_t at = 0; at < count; ++at) {
    const auto value = static_cast<Enum>(at);
    if (name == name_of(value)) return value;
    known.append(at == 0 ? "" : at + 1 == count ? " or " : ", ").append(name_of(value));
  }
  throw Error(Error::Kind::value, fmt::format("unknown {} '{}': use {}", what, name, known));
}

}  // namespace

std::string_view name_of(DType type) noexcept { return ir::name_of(static_cast<ir::Type>(type)); }

std::string_view name_of(Target target) noexcept {
  return kTargets[static_cast<std::size_t>(target)];
}

std::string_view name_of(Accuracy accuracy) noexcept {
  return kAccuracies[static_cast<std::size_t>(accuracy)];
}

DType parse_dtype(std::string_view name) { return parse<DType>(name, ir::kTypeCount, "type"); }

Target parse_target(std::string_view name) {
  return parse<Target>(name, kTargets.size(), "target");
}

Accuracy parse_accuracy(std::string_view name) {
  return parse<Accuracy>(name, kAccuracies.size(), "accuracy");
}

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
  }
  return "unknown status";
}

}  // namespace kiln
