#include "ir/text/evaluate.hpp"

#include <vector>

#include "ir/lang/complex.hpp"
#include "ir/lang/functions.hpp"
#include "ir/lang/tensor.hpp"
#include "ir/text/lexer.hpp"

namespace kiln::ir::text {
namespace {

using lang::Object;

Object attribute_of(lang::Tracer& tracer, const Object& object, Attribute attribute) {
  const bool is_complex = object.kind == Object::Kind::complex;
  const lang::Tensor x = is_complex ? lang::parts_of(tracer, object).re : tracer.tensor(object);
  const Shape shape = x.shape();
  switch (attribute) {
    case Attribute::transposed:
      return lang::invoke(tracer, lang::find_function("transpose"), {&object, 1});
    case Attribute::dtype:
      return is_complex ? Object::complex_type(x.type()) : x.type();
    case Attribute::ndim:
      return Number::of_integer(shape.size());
    case Attribute::size:
      return tracer.element_count(shape, lang::all_axes(shape.size()));
    case Attribute::shape:
      break;
  }
  InlineVector<Object, kMaxRank> extents;
  for (const Extent extent : shape) extents.push_back(tracer.object_of(extent));
  return tracer.sequence(Object::Kind::tuple, extents);
}

class Evaluator {
 public:
  Evaluator(const Source& source, lang::Tracer& tracer, std::span<const Object> inputs)
      : source_(source), tracer_(tracer), inputs_(inputs) {}

  void run(const Instruction& instruction) {
    const auto operand = static_cast<std::size_t>(instruction.operand);
    const auto count = static_cast<std::size_t>(instruction.count);
    switch (instruction.kind) {  // clang-format off
      using enum Instruction::Kind;
      case number:    stack_.emplace_back(source_.numbers[operand]); break;
      case type:      stack_.emplace_back(static_cast<Type>(operand)); break;
      case complex_type: stack_.push_back(Object::complex_type(static_cast<Type>(operand))); break;
      case word:      push_word(instruction.position + 1, count); break;
      case none:      stack_.emplace_back(Object::Kind::none); break;
      case ellipsis:  stack_.emplace_back(Object::Kind::ellipsis); break;
      case input:     stack_.push_back(inputs_[operand]); break;
      case load:      stack_.push_back(variables_[operand]); break;
      case store:     variables_.push_back(stack_.back()); stack_.pop_back(); break;
      case tuple:     group(Object::Kind::tuple, count); break;
      case list:      group(Object::Kind::list, count); break;
      case slice:     group(Object::Kind::slice, count); break;
      case keyword:   keywords_.push_back({stack_.size() - 1, operand}); break;
      case call:      invoke(lang::functions()[operand], count); break;
      case attribute:
        stack_.back() = attribute_of(tracer_, stack_.back(), static_cast<Attribute>(operand));
    }  // clang-format on
  }

  [[nodiscard]] std::span<const Object> results() const {
    return stack_.back().is_sequence() ? tracer_.items(stack_.back()) : stack_;
  }

 private:
  struct Keyword {
    std::size_t height;  ///< Of its value on the stack.
    std::size_t parameter;
  };

  void replace(std::size_t count, const Object& result) {
    stack_.resize(stack_.size() - count);
    stack_.push_back(result);
  }

  void push_word(std::size_t start, std::size_t count) {
    stack_.push_back(tracer_.word(std::string_view(source_.text).substr(start, count)));
  }

  void group(Object::Kind kind, std::size_t count) {
    replace(count, tracer_.sequence(kind, std::span(stack_).last(count)));
  }

  void invoke(const lang::Function& function, std::size_t count) {
    InlineVector<std::size_t, lang::kMaxParameters> named;
    while (!keywords_.empty() && keywords_.back().height >= stack_.size() - count) {
      named.insert(named.begin(), keywords_.back().parameter);
      keywords_.pop_back();
    }
    replace(count, lang::invoke(tracer_, function, std::span(stack_).last(count), named));
  }

  const Source& source_;
  lang::Tracer& tracer_;
  std::span<const Object> inputs_;
  std::vector<Object> stack_;
  std::vector<Object> variables_;
  std::vector<Keyword> keywords_;
};

}  // namespace

std::vector<Object> results_of(const Source& source, lang::Tracer& tracer,
                               std::span<const Object> inputs) {
  Evaluator evaluator(source, tracer, inputs);
  for (const Instruction& instruction : source.code) {
    try {
      evaluator.run(instruction);
    } catch (const Error& error) {
      throw located(error, source.text, instruction.position);
    }
  }
  return {evaluator.results().begin(), evaluator.results().end()};
}

Graph evaluate(const Source& source, lang::Tracer& tracer, std::span<const Object> inputs) {
  const std::vector<Object> results = results_of(source, tracer, inputs);
  try {
    return tracer.finish(results);
  } catch (const Error& error) {
    throw located(error, source.text, source.code.back().position);
  }
}

}  // namespace kiln::ir::text
