#include "tools/cli/operands.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "tools/cli/fail.hpp"
#include "tools/cli/files.hpp"
#include "tools/cli/npy.hpp"

namespace kiln::cli {
namespace {

constexpr std::string_view kForms = "NAME=FILE.npy, NAME=NUMBER or NAME=TYPE:SHAPE[:STRIDES]";

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t start = 0; start <= text.size();) {
    pieces.push_back(text.substr(start, text.find(separator, start) - start));
    start += pieces.back().size() + 1;
  }
  return pieces;
}

/// Empty unless all of the text has the form of a `T`.
template <class T>
std::optional<T> parse(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) return {};
  if (error != std::errc()) fail("{} does not fit {}", text, name_of(dtype_of<T>()));
  return value;
}

std::optional<Argument> parse_number(std::string_view text) {
  if (text == "True" || text == "False") return text == "True";
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const auto integer = parse<std::int64_t>(text)) return *integer;
  if (const auto real = parse<double>(text)) return *real;
  return {};
}

Layout parse_layout(std::string_view text) {
  const auto integers = [](std::string_view list, char separator, std::string_view form) {
    Extents values;
    if (list.empty()) return values;
    for (const std::string_view piece : split(list, separator)) {
      const auto value = parse<std::int64_t>(piece);
      if (!value) fail("expected {}, but found {}", form, in_quotes(list));
      values.push_back(*value);
    }
    return values;
  };
  const std::vector<std::string_view> fields = split(text, ':');
  if (fields.size() > 3) fail("expected TYPE:SHAPE or TYPE:SHAPE:STRIDES");
  const DType type = parse_dtype(fields[0]);
  const Extents shape = integers(fields[1], 'x', "a shape such as 64x1000");
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    fail("an extent cannot be negative");
  }
  Layout layout = Layout::packed(type, shape);
  if (fields.size() == 3) layout.strides = integers(fields[2], ',', "strides such as 1,64");
  if (layout.strides.size() != shape.size()) {
    fail("expected one stride for each of {} axes, but found {}", shape.size(),
         layout.strides.size());
  }
  return layout;
}

void add_input(Operands& operands, const std::string& value, Need need) {
  if (const auto number = parse_number(value)) return operands.arguments.push_back(*number);

  const bool exists = access(value.c_str(), F_OK) == 0;
  if (exists || value.ends_with(".npy") || value.find('/') != std::string::npos) {
    const File file = open_to_read(value);
    if (need == Need::elements) return operands.add(read_npy(file.get()));
    return operands.arguments.push_back(read_npy_layout(file.get()).view(nullptr));
  }

  if (value.find(':') == std::string::npos) fail("no such file; an operand is {}", kForms);
  const Layout layout = parse_layout(value);
  if (need == Need::signature) return operands.arguments.push_back(layout.view(nullptr));
  Array array(layout);
  array.fill(operands.arguments.size());
  operands.add(std::move(array));
}

}  // namespace

void Operands::add(Array array) {
  arguments.emplace_back(array.view());
  arrays.push_back(std::move(array));
}

Operands read_inputs(const Kernel& kernel, std::span<const std::string> words, Need need) {
  const std::span<const std::string> names = kernel.input_names();
  std::vector<std::optional<std::string>> values(names.size());
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) {
      fail("{} is not an operand ({}); if it is part of the kernel, quote that", in_quotes(word),
           kForms);
    }
    const std::string name = word.substr(0, equals);
    const auto known = std::ranges::find(names, name);
    if (known == names.end()) {
      fail("the kernel has no input {}; its inputs are [{}]", in_quotes(name),
           fmt::join(names, ", "));
    }
    std::optional<std::string>& value = values[known - names.begin()];
    if (value) fail("{} is given twice", name);
    value = word.substr(equals + 1);
  }

  Operands operands;
  for (std::size_t input = 0; input < names.size(); ++input) {
    if (!values[input]) fail("{} has no value; an operand is {}", names[input], kForms);
    try {
      add_input(operands, *values[input], need);
    } catch (const std::runtime_error& error) {
      fail("{}={}: {}", names[input], *values[input], error.what());
    }
  }
  return operands;
}

}  // namespace kiln::cli
