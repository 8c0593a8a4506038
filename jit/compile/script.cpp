#include "jit/compile/script.hpp"

#include <bit>

#include "ir/lang/complex.hpp"
#include "ir/text/evaluate.hpp"

namespace kiln::detail {
namespace {

using ir::Number;
using ir::lang::Object;

/// Each is a byte, and is followed by one number.
enum class Verb : std::uint8_t {
  none,
  ellipsis,
  type,
  complex_type,
  boolean,
  natural,
  negative,
  real,
  variable,
  length,
  slice,
  tuple,
  keyword,
  call,
  keep,
  word,  ///< And then by that many characters.
  text,  ///< Likewise.
};

void write(std::string& bytes, Verb verb, std::uint64_t operand = 0) {
  bytes.push_back(static_cast<char>(verb));
  append_compactly(operand, bytes);
}

std::uint64_t take_number(std::string_view& bytes) {
  std::uint64_t number = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = static_cast<std::uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= std::uint64_t{byte & 127U} << shift;
    if (byte < 128) return number;
  }
}

}  // namespace

Object real_part(ir::lang::Tracer& tracer, const Object& object) {
  return object.kind == Object::Kind::complex ? ir::lang::parts_of(tracer, object).re : object;
}

void append_compactly(std::uint64_t number, std::string& bytes) {
  for (; number >= 128; number >>= 7U) bytes.push_back(static_cast<char>(number | 128U));
  bytes.push_back(static_cast<char>(number));
}

void ScriptWriter::none() { write(bytes_, Verb::none); }
void ScriptWriter::ellipsis() { write(bytes_, Verb::ellipsis); }
void ScriptWriter::type(ir::Type type) {
  write(bytes_, Verb::type, static_cast<std::uint64_t>(type));
}
void ScriptWriter::complex_type(ir::Type part) {
  write(bytes_, Verb::complex_type, static_cast<std::uint64_t>(part));
}
void ScriptWriter::variable(std::int32_t position) { write(bytes_, Verb::variable, position); }
void ScriptWriter::length(std::size_t axis) { write(bytes_, Verb::length, axis); }
void ScriptWriter::slice() { write(bytes_, Verb::slice, 3); }
void ScriptWriter::tuple(std::size_t count) { write(bytes_, Verb::tuple, count); }
void ScriptWriter::keep() { write(bytes_, Verb::keep); }

void ScriptWriter::word(std::string_view text) {
  write(bytes_, Verb::word, text.size());
  bytes_ += text;
}

void ScriptWriter::text(std::string_view kernel) {
  write(bytes_, Verb::text, kernel.size());
  bytes_ += kernel;
}

void ScriptWriter::number(Number number) {
  if (number.is_real()) {
    write(bytes_, Verb::real, std::bit_cast<std::uint64_t>(number.real()));
  } else if (number.integer() < 0) {
    write(bytes_, Verb::negative, static_cast<std::uint64_t>(-number.integer()));
  } else {
    write(bytes_, number.sort() == Number::Sort::boolean ? Verb::boolean : Verb::natural,
          static_cast<std::uint64_t>(number.integer()));
  }
}

void ScriptWriter::call(const ir::lang::Function& function, std::span<const std::size_t> named) {
  for (const std::size_t parameter : named) write(bytes_, Verb::keyword, parameter);
  write(bytes_, Verb::call, &function - ir::lang::functions().data());
}

std::span<const Object> ScriptPlayer::play(std::string_view script) {
  stack_.clear();
  std::vector<std::size_t> named;
  while (!script.empty()) {
    const auto verb = static_cast<Verb>(take_number(script));
    const std::uint64_t operand = take_number(script);
    // clang-format off
    switch (verb) {
      case Verb::none:     stack_.emplace_back(Object::Kind::none); break;
      case Verb::ellipsis: stack_.emplace_back(Object::Kind::ellipsis); break;
      case Verb::type:     stack_.emplace_back(static_cast<ir::Type>(operand)); break;
      case Verb::boolean:  stack_.emplace_back(Number::of_bool(operand != 0)); break;
      case Verb::natural:  stack_.emplace_back(Number::of_integer(operand)); break;
      case Verb::negative: stack_.emplace_back(Number::of_integer(-Number::Wide{operand})); break;
      case Verb::real:     stack_.emplace_back(Number::of_real(std::bit_cast<double>(operand))); break;
      case Verb::variable: stack_.push_back(variables_[operand]); break;
      case Verb::slice:    pack(Object::Kind::slice, operand); break;
      case Verb::tuple:    pack(Object::Kind::tuple, operand); break;
      case Verb::length:   take_length(operand); break;
      case Verb::keyword:  named.push_back(operand); break;
      case Verb::keep:     keep(); break;
      case Verb::complex_type:
        stack_.push_back(Object::complex_type(static_cast<ir::Type>(operand)));
        break;
      case Verb::word:
        stack_.push_back(tracer_.word(script.substr(0, operand)));
        script.remove_prefix(operand);
        break;
      case Verb::text:
        stack_ = ir::text::results_of(ir::text::parse(script.substr(0, operand)), tracer_, stack_);
        script.remove_prefix(operand);
        break;
      case Verb::call:
        stack_ = {ir::lang::invoke(tracer_, ir::lang::functions()[operand], stack_, named)};
        named.clear();
        break;
    }
    // clang-format on
  }
  return stack_;
}

std::int32_t ScriptPlayer::keep() {
  variables_.push_back(stack_.back());
  stack_.pop_back();
  return static_cast<std::int32_t>(variables_.size() - 1);
}

void ScriptPlayer::pack(Object::Kind kind, std::size_t count) {
  const Object sequence = tracer_.sequence(kind, std::span(stack_).last(count));
  stack_.resize(stack_.size() - count);
  stack_.push_back(sequence);
}

void ScriptPlayer::take_length(std::size_t axis) {
  const ir::Extent extent = tracer_.tensor(real_part(tracer_, stack_.back())).shape()[axis];
  stack_.back() = tracer_.object_of(extent);
}

}  // namespace kiln::detail
