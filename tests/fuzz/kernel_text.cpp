// Takes a kernel's text to code for a built-in target, and runs it where this machine can. An
// input's name decides its type and layout, so a finding is nothing but a text.

#include <algorithm>
#include <array>
#include <kiln/kernel.hpp>
#include <kiln/process.hpp>
#include <map>
#include <vector>

#include "tests/fuzz/fuzz.hpp"
#include "tools/cli/array.hpp"

namespace kiln::fuzz {
namespace {

using cli::Array;
using cli::Layout;

/// From the name's first letter. Most letters give `f32`.
DType type_of(std::string_view name) {
  constexpr std::string_view kInitials = "mcsilCSILhBxd";  // In the order of `DType`.
  const std::size_t at = kInitials.find(name.front());
  return at == std::string_view::npos ? DType::f32 : static_cast<DType>(at);
}

/// From the digit that the name ends with, if any.
Layout layout_of(std::string_view name) {
  const DType type = type_of(name);
  switch (name.back()) {  // clang-format off
    case '0': return {type, {}, {}};
    case '1': return {type, {37}, {1}};
    case '2': return {type, {19, 1}, {1, 1}};
    case '3': return {type, {3, 19, 37}, {703, 37, 1}};
    case '4': return {type, {19, 37}, {1, 19}};
    case '5': return {type, {19, 37}, {80, -2}};
    case '6': return {type, {41, 3}, {3, 1}};
    case '7': return {type, {0, 37}, {37, 1}};
    case '8': return {type, {2, 1, 1, 37}, {0, 0, 0, 1}};
    default:  return {type, {19, 37}, {37, 1}};
  }  // clang-format on
}

/// From the digit 9 at the name's end, and from an underscore in it.
View with_dynamic_axes(View view, std::string_view name) {
  if (name.find('_') != std::string_view::npos && view.rank() > 1) view = view.dynamic(0, 1);
  return name.back() == '9' ? view.dynamic(-1) : view;
}

/// Kept for the next text, since filling an array can take longer than compiling a kernel.
View input_for(std::string_view name) {
  static std::map<std::pair<char, char>, Array> arrays;
  const auto [kept, is_new] = arrays.try_emplace({name.front(), name.back()}, layout_of(name));
  if (is_new) kept->second.fill(static_cast<unsigned char>(name.front()));
  return with_dynamic_axes(kept->second.view(), name);
}

void compile_and_run(std::string_view text, Target target) {
  const Kernel kernel = compile(text, {.target = target, .threads = 1});
  std::vector<Array> arrays;
  std::vector<Argument> arguments;
  for (const std::string& name : kernel.input_names()) {
    if (name == "n" || name == "r") {
      arguments.push_back(name == "n" ? Argument(3) : Argument(0.5));
      continue;
    }
    arguments.emplace_back(input_for(name));
  }

  if (!why_unusable(target).empty()) {
#ifdef __x86_64__
    static_cast<void>(kernel.dump(arguments));
#endif
    return;
  }
  static_cast<void>(kernel.prepare(arguments));

  // A short text can rightly ask for hours of work.
  for (const std::string_view grows : {"arange", "broadcast_to", "None", "newaxis"}) {
    if (text.find(grows) != std::string_view::npos) return;
  }
  for (const View& result : kernel.results(arguments)) {
    if (result.size() > 1 << 20) return;
    arguments.emplace_back(arrays.emplace_back(Layout::of(result)).view());
  }
  kernel.call(arguments);
}

}  // namespace

bool try_kernel_text(std::string_view text) {
  constexpr std::array kTargets = {Target::fallback, Target::avx2, Target::avx512};
  try {
    compile_and_run(text, kTargets[text.size() % kTargets.size()]);
    return true;
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::internal) throw;
    return false;
  }
}

}  // namespace kiln::fuzz
