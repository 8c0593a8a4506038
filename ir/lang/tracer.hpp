#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/lang/host.hpp"
#include "ir/lang/tape.hpp"

namespace kiln::ir::lang {

/// Of a kernel's inputs and results together.
inline constexpr std::size_t kMaxOperands = 256;

/// Whatever an expression of the language can stand for. A *weak* number has no element type, and
/// takes that of the tensor it meets. A *value* is a weak number or a real tensor.
struct Object {
  enum class Kind : std::uint8_t {
    absent,  ///< An optional argument that was left out.
    none,
    ellipsis,
    type,
    complex_type,  ///< With parts of `type`.
    word,          ///< Quoted text: the tracer's number `position`.
    slice,         ///< Three items.
    tuple,         ///< `count` items: the tracer's sequence `position`.
    list,          ///< Like a tuple, but `x[list]` is refused.
    literal,       ///< A weak number that is known now.
    runtime,       ///< A weak number that comes with each call: the host's step `position`.
    tensor,        ///< The tape's record `position`.
    complex,       ///< Two tensors as items. `is_value` is false for it: see complex.hpp.
  };

  Object() = default;
  // NOLINTBEGIN(*-explicit-*)
  Object(Kind kind, std::int32_t position = 0) : kind(kind), position(position) {}
  Object(Type type) : kind(Kind::type), type(type) {}
  Object(Number number) : kind(Kind::literal), number(number) {}
  Object(Tensor tensor) : kind(Kind::tensor), position(tensor.position) {}
  // NOLINTEND(*-explicit-*)

  static Object complex_type(Type part) {
    Object object(part);
    object.kind = Kind::complex_type;
    return object;
  }

  [[nodiscard]] bool is_given() const { return kind != Kind::absent && kind != Kind::none; }
  [[nodiscard]] bool is_sequence() const { return kind == Kind::tuple || kind == Kind::list; }
  [[nodiscard]] bool is_weak() const { return kind == Kind::literal || kind == Kind::runtime; }
  [[nodiscard]] bool is_value() const { return is_weak() || kind == Kind::tensor; }
  [[nodiscard]] bool is_integer_literal() const {
    return kind == Kind::literal && number.sort() == Number::Sort::integer;
  }

  Kind kind = Kind::absent;
  Type type = Type::f32;
  std::int32_t position = 0;
  std::uint32_t count = 0;
  Number number;
};

constexpr std::string_view complex_name(Type part) { return part == Type::f64 ? "c128" : "c64"; }

/// The type that a tensor of this type takes where a float is needed.
Type float_type(Type type);
/// The type of its sum.
Type sum_type(Type type);

/// One evaluation of a kernel's definition: it turns objects into a graph and a host program.
class Tracer {
 public:
  /// The kernel's inputs, which come before everything else.
  Object array(Input input);
  Object number(std::string name, Number::Sort sort);
  /// The imaginary part of the number that was added last. It does not count as an input.
  Object imaginary_number(const std::string& name);

  Object sequence(Object::Kind kind, std::span<const Object> items);
  /// The items of a slice, tuple or list. The span lasts as long as the tracer.
  [[nodiscard]] std::span<const Object> items(const Object& sequence) const;

  Object word(std::string_view text);
  [[nodiscard]] std::string_view text_of(const Object& word) const;

  /// An extent as a weak integer, or as a tensor of rank 0.
  Object object_of(Extent extent);
  Tensor length(Extent extent, Type type) { return tensor(object_of(extent), type); }
  /// The number of elements along the axes, as a weak integer.
  Object element_count(const Shape& shape, AxisSet axes);

  [[nodiscard]] Number::Sort sort_of(const Object& weak) const;
  /// The type in which values meet.
  [[nodiscard]] Type common_type(std::span<const Object> values);
  /// The type that a value has by itself.
  [[nodiscard]] Type type_of(const Object& value) { return common_type({&value, 1}); }
  /// A value in that type, or promoted to `type`.
  Tensor tensor(const Object& value);
  Tensor tensor(const Object& value, Type type);
  /// A value as `astype` converts it. A weak number goes straight to the type where it can, so that
  /// `f64(0.1)` is not first rounded to `f32`.
  Tensor cast(const Object& value, Type type);
  /// A weak number as the value of the type that is nearest to it.
  Tensor nearest(const Object& number, Type type);
  /// An elementwise operation that is not `special`, with promotion and broadcasting.
  Object apply(Op op, std::span<const Object> operands);
  Object apply(Op op, std::initializer_list<Object> operands) {
    return apply(op, std::span(operands.begin(), operands.size()));
  }

  /// For messages: "x (f32 3x4)", "the number 2.5", "a tuple".
  [[nodiscard]] std::string describe(const Object& object);

  Tape& tape() { return tape_; }
  /// Ends the trace. The host program is then complete too.
  Graph finish(std::span<const Object> results);
  HostProgram& host() { return host_; }
  /// For each result, whether its last axis holds the parts of complex numbers.
  [[nodiscard]] const std::vector<bool>& complex_results() const { return complex_results_; }

 private:
  Object apply_to_numbers(Op op, std::span<const Object> operands);
  Object host_step(const HostProgram::Step& step);
  void check_on_host(const Graph& graph);

  HostProgram host_;
  Tape tape_{host_};
  Interner steps_;
  std::vector<std::vector<Object>> sequences_;  ///< Apart, so that adding one moves no items.
  std::vector<std::string> words_;
  std::vector<bool> complex_results_;
  std::size_t input_count_ = 0;
};

}  // namespace kiln::ir::lang
