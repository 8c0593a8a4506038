// Tracing, and the side of `kiln::Expr` that is not inline: an `Expr` is a handle on a variable of
// the session that its thread is tracing.

#include "jit/compile/trace.hpp"

#include <atomic>
#include <string>
#include <utility>

#include "ir/lang/complex.hpp"
#include "ir/lang/functions.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/text/evaluate.hpp"
#include "jit/api/enums.hpp"
#include "jit/api/errors.hpp"
#include "jit/compile/script.hpp"

namespace kiln {
namespace detail {
namespace {

using ir::Number;
using ir::lang::Object;

/// A complex array has a last axis for its two parts. Of a complex number, this is the real part.
Object declare_one(ir::lang::Tracer& tracer, const Parameter& parameter) {
  const std::string name(parameter.name);
  if (parameter.number) return tracer.number(name, *parameter.number);
  ir::Shape shape = parameter.shape;
  if (parameter.is_complex) {
    if (shape.size() == kMaxRank) {
      ir::refuse(ir::Error::Kind::limit, "{} is complex, so it can have at most {} axes", name,
                 kMaxRank - 1);
    }
    shape.push_back(2);
  }
  return tracer.array({name, parameter.type, shape});
}

std::vector<Object> declare(ir::lang::Tracer& tracer, std::span<const Parameter> parameters) {
  std::vector<Object> inputs;
  std::vector<Object> imaginary_parts;
  inputs.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    inputs.push_back(declare_one(tracer, parameter));
    if (parameter.is_complex && parameter.number)
      imaginary_parts.push_back(tracer.imaginary_number(std::string(parameter.name)));
  }
  // A complex number's parts become inputs of the graph, which must follow all the arrays.
  auto imaginary = imaginary_parts.begin();
  for (std::size_t at = 0; at < inputs.size(); ++at) {
    if (!parameters[at].is_complex) continue;
    inputs[at] = parameters[at].number ? ir::lang::complex_object(tracer, inputs[at], *imaginary++)
                                       : ir::lang::deinterleaved(tracer, tracer.tensor(inputs[at]));
  }
  return inputs;
}

Expr literal(Number number) {
  if (number.is_real()) return number.real();
  if (number.sort() == Number::Sort::boolean) return number.integer() != 0;
  if (number.fits(ir::Type::i64)) return static_cast<std::int64_t>(number.integer());
  return static_cast<std::uint64_t>(number.integer());
}

}  // namespace

/// The tracing of one function. Sessions nest, since that function may call another kernel.
class Session {
 public:
  explicit Session(std::span<const Parameter> parameters)
      : player_(tracer_, declare(tracer_, parameters)), outer_(std::exchange(innermost_, this)) {}
  ~Session() { innermost_ = outer_; }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  static Session& current() {
    if (innermost_ == nullptr) {
      ir::refuse(
          ir::Error::Kind::value,
          "expressions can be used only inside the function that kiln traces, on its thread");
    }
    return *innermost_;
  }

  [[nodiscard]] Expr variable(std::int32_t position) const {
    Expr expr;
    expr.state_ = Expr::Handle{id_, position};
    return expr;
  }

  Expr call(const ir::lang::Function& function, std::span<const Arg> arguments,
            std::span<const Keyword> keywords) {
    ScriptWriter step;
    std::vector<std::size_t> named;
    for (const Arg& argument : arguments) push(argument, step);
    for (const Keyword& keyword : keywords) {
      named.push_back(ir::lang::find_parameter(function, keyword.name));
      push(keyword.value, step);
    }
    ir::lang::check_arguments(function, arguments.size(), named);
    step.call(function, named);
    return perform(step);
  }

  std::vector<Expr> call_text(std::string_view text, std::span<const Expr> inputs) {
    ir::ensure(ir::text::parse(text).inputs.size() == inputs.size(), "a text lacks an input");
    ScriptWriter step;
    for (const Expr& input : inputs) push(input, step);
    step.text(text);
    std::vector<Expr> results(player_.play(step.bytes()).size());
    for (auto result = results.rbegin(); result != results.rend(); ++result) {
      step.keep();
      *result = variable(player_.keep());
    }
    script_ += step.bytes();
    return results;
  }

  DType type_of(const Expr& expr) {
    const Object object = object_of(expr);
    const ir::Type type = tracer_.common_type(std::array{real_part(tracer_, object)});
    return object.kind == Object::Kind::complex ? complex_of(type) : to_public(type);
  }

  /// A weak number has rank 0.
  std::vector<Expr> shape_of(const Expr& expr) {
    const Object object = real_part(tracer_, object_of(expr));
    const ir::Shape shape = object.is_weak() ? ir::Shape() : tracer_.tensor(object).shape();
    std::vector<Expr> lengths;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const ir::Extent extent = shape[axis];
      lengths.push_back(extent.is_symbolic() ? dynamic_length(expr, axis) : extent.length());
    }
    return lengths;
  }

  std::string finish(std::span<const Expr> results) && {
    ScriptWriter last;
    for (const Expr& result : results) push(result, last);
    return std::move(script_) + last.bytes();
  }

 private:
  /// A step joins the script only if it succeeds, and gives more than a literal.
  Expr perform(ScriptWriter& step) {
    const Object result = player_.play(step.bytes()).back();
    if (!real_part(tracer_, result).is_value())
      ir::refuse(ir::Error::Kind::type, "the result is no tensor or number");
    if (result.kind == Object::Kind::literal) return literal(result.number);
    step.keep();
    script_ += step.bytes();
    return variable(player_.keep());
  }

  Expr dynamic_length(const Expr& tensor, std::size_t axis) {
    ScriptWriter step;
    push(tensor, step);
    step.length(axis);
    return perform(step);
  }

  Object object_of(const Expr& expr) {
    ScriptWriter step;
    push(expr, step);
    return player_.play(step.bytes()).back();
  }

  void push(const Expr& expr, ScriptWriter& step) const {
    const auto* state = &expr.state_;
    if (const auto* value = std::get_if<bool>(state)) return step.number(Number::of_bool(*value));
    if (const auto* value = std::get_if<double>(state)) return step.number(Number::of_real(*value));
    if (const auto* value = std::get_if<std::int64_t>(state)) {
      return step.number(Number::of_integer(*value));
    }
    if (const auto* value = std::get_if<std::uint64_t>(state)) {
      return step.number(Number::of_integer(*value));
    }
    const auto* handle = std::get_if<Expr::Handle>(state);
    if (handle == nullptr) ir::refuse(ir::Error::Kind::value, "the expression was never assigned");
    if (handle->trace != id_) {
      ir::refuse(ir::Error::Kind::value,
                 "the expression belongs to another trace; a traced function cannot keep "
                 "expressions between calls or share them with another");
    }
    step.variable(handle->position);
  }

  // NOLINTNEXTLINE(*-no-recursion): 3 deep at most.
  void push(const Arg& given, ScriptWriter& step, int depth = 0) const {
    const auto* value = &given.value();
    if (const auto* expr = std::get_if<Expr>(value)) return push(*expr, step);
    if (const auto* type = std::get_if<DType>(value)) {
      if (!is_known(*type)) ir::refuse(ir::Error::Kind::type, "unknown element type");
      return is_complex(*type) ? step.complex_type(to_ir(*type)) : step.type(to_ir(*type));
    }
    if (const auto* word = std::get_if<std::string>(value)) return step.word(*word);
    if (const auto* slice = std::get_if<Slice>(value)) {
      for (const auto& bound : {slice->start, slice->stop, slice->step}) {
        bound ? step.number(Number::of_integer(*bound)) : step.none();
      }
      return step.slice();
    }
    if (const auto* tuple = std::get_if<std::vector<Arg>>(value)) {
      if (depth == 2) ir::refuse(ir::Error::Kind::type, "no function takes tuples nested so deep");
      for (const Arg& item : *tuple) push(item, step, depth + 1);
      return step.tuple(tuple->size());
    }
    std::holds_alternative<None>(*value) ? step.none() : step.ellipsis();
  }

  static inline thread_local Session* innermost_ = nullptr;
  static inline std::atomic<std::uint64_t> started_ = 0;

  ir::lang::Tracer tracer_;
  ScriptPlayer player_;
  std::string script_;
  Session* outer_;
  std::uint64_t id_ = started_.fetch_add(1, std::memory_order_relaxed);
};

Traced trace(const ir::text::Source& source, std::span<const Parameter> parameters) {
  ir::ensure(parameters.size() == source.inputs.size(), "a signature lacks an input");
  ir::lang::Tracer tracer;
  ir::Graph graph = ir::text::evaluate(source, tracer, declare(tracer, parameters));
  return {std::move(graph), std::move(tracer.host()), tracer.complex_results()};
}

std::string record(const TracedFunction& function, std::span<const Parameter> parameters) {
  Session session(parameters);
  std::vector<Expr> inputs;
  inputs.reserve(parameters.size());
  for (std::int32_t at = 0; at < std::ssize(parameters); ++at)
    inputs.push_back(session.variable(at));
  const std::vector<Expr> results = function(inputs);
  return std::move(session).finish(results);
}

std::vector<Expr> call_text(std::string_view text, std::span<const Expr> inputs) {
  return with_public_errors([&] { return Session::current().call_text(text, inputs); });
}

Traced replay(std::string_view script, std::span<const Parameter> parameters) {
  ir::lang::Tracer tracer;
  ScriptPlayer player(tracer, declare(tracer, parameters));
  ir::Graph graph = tracer.finish(player.play(script));
  return {std::move(graph), std::move(tracer.host()), tracer.complex_results()};
}

}  // namespace detail

using detail::Session;
using detail::with_public_errors;

Expr call(std::string_view function, std::span<const Arg> arguments,
          std::span<const Keyword> keywords) {
  return with_public_errors([&] {
    return Session::current().call(ir::lang::find_function(function), arguments, keywords);
  });
}

std::span<const std::string_view> function_names() noexcept { return ir::lang::function_names(); }

DType Expr::dtype() const {
  return with_public_errors([&] { return Session::current().type_of(*this); });
}

std::vector<Expr> Expr::shape() const {
  return with_public_errors([&] { return Session::current().shape_of(*this); });
}

Expr Expr::shape(std::int64_t axis) const { return call("getitem", {shape(), axis}); }

std::optional<std::int64_t> Expr::as_integer() const {
  if (const auto* value = std::get_if<std::int64_t>(&state_)) return *value;
  const auto* value = std::get_if<std::uint64_t>(&state_);
  if (value == nullptr || !std::in_range<std::int64_t>(*value)) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

}  // namespace kiln
