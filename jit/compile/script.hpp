#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/lang/functions.hpp"

// A script is what a traced function did, as a few bytes for each operation. It is a program for a
// stack machine, and names no type or shape of an input, so many signatures can share one.
namespace kiln::detail {

class ScriptWriter {
 public:
  /// These push one object. A variable is an input, or else what `keep` took.
  void none();
  void ellipsis();
  void type(ir::Type type);
  void complex_type(ir::Type part);
  void word(std::string_view text);
  void number(ir::Number number);
  void variable(std::int32_t position);

  /// These replace the objects on top by one.
  void slice();
  /// The length of a tensor's axis. Its symbol would not do: a step that failed may have used up
  /// symbols, and is not replayed.
  void length(std::size_t axis);
  void tuple(std::size_t count);
  /// Takes the whole stack. `named` has the parameter of each of the last arguments.
  void call(const ir::lang::Function& function, std::span<const std::size_t> named);

  /// Takes the whole stack as the inputs of a kernel's text, and leaves its results.
  void text(std::string_view kernel);
  /// Pops into the next variable.
  void keep();

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class ScriptPlayer {
 public:
  ScriptPlayer(ir::lang::Tracer& tracer, std::vector<ir::lang::Object> inputs)
      : tracer_(tracer), variables_(std::move(inputs)) {}

  /// Starts on an empty stack, and gives what is left there.
  std::span<const ir::lang::Object> play(std::string_view script);

  /// As `ScriptWriter::keep`. Returns the variable's position.
  std::int32_t keep();

 private:
  void pack(ir::lang::Object::Kind kind, std::size_t count);
  void take_length(std::size_t axis);

  ir::lang::Tracer& tracer_;
  std::vector<ir::lang::Object> variables_;
  std::vector<ir::lang::Object> stack_;
};

/// The object itself, unless it is complex.
ir::lang::Object real_part(ir::lang::Tracer& tracer, const ir::lang::Object& object);

/// Appends 7 bits a byte, so that small numbers are short.
void append_compactly(std::uint64_t number, std::string& bytes);

}  // namespace kiln::detail
