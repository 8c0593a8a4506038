// Tracing, and the side of `kiln::Expr` that is not inline: an `Expr` is a handle on a term of the
// session that its thread is tracing.

#include "jit/compile/trace.hpp"

#include <atomic>
#include <string>
#include <utility>

#include "ir/lang/functions.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/text/evaluate.hpp"

namespace kiln {
namespace detail {
namespace {

using ir::Number;
using ir::lang::Term;

template <class Work>
auto with_public_errors(const Work& work) {
  try {
    return work();
  } catch (const ir::Error& error) {
    throw to_public(error);
  }
}

std::vector<Term> declare(ir::lang::Tracer& tracer, std::span<const Parameter> parameters) {
  std::vector<Term> inputs;
  inputs.reserve(parameters.size());
  for (const auto& [name, number, type, shape] : parameters) {
    inputs.push_back(number ? tracer.number(std::string(name), *number)
                            : tracer.array({std::string(name), type, shape}));
  }
  return inputs;
}

}  // namespace

/// The tracing of one function. Sessions nest, since that function may call another kernel.
class Session {
 public:
  Session() : outer_(std::exchange(innermost_, this)) {}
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

  ir::lang::Tracer& tracer() { return tracer_; }

  [[nodiscard]] Expr wrap(const Term& term) const {
    if (!term.is_value()) ir::refuse(ir::Error::Kind::type, "the result is no tensor or number");
    Expr expr;
    const Number number = term.number;
    if (term.kind != Term::Kind::literal) {
      expr.state_ = Expr::Handle{id_, term.position, term.kind == Term::Kind::tensor};
    } else if (number.is_real()) {
      expr = number.real();
    } else if (number.sort() == Number::Sort::boolean) {
      expr = number.integer() != 0;
    } else if (number.fits(ir::Type::i64)) {
      expr = static_cast<std::int64_t>(number.integer());
    } else {
      expr = static_cast<std::uint64_t>(number.integer());
    }
    return expr;
  }

  [[nodiscard]] Term unwrap(const Expr& expr) const {
    const auto* state = &expr.state_;
    if (const auto* value = std::get_if<bool>(state)) return Number::of_bool(*value);
    if (const auto* value = std::get_if<std::int64_t>(state)) return Number::of_integer(*value);
    if (const auto* value = std::get_if<std::uint64_t>(state)) return Number::of_integer(*value);
    if (const auto* value = std::get_if<double>(state)) return Number::of_real(*value);
    const auto* handle = std::get_if<Expr::Handle>(state);
    if (handle == nullptr) ir::refuse(ir::Error::Kind::value, "the expression was never assigned");
    if (handle->trace != id_) {
      ir::refuse(ir::Error::Kind::value,
                 "the expression belongs to another trace; a traced function cannot keep "
                 "expressions between calls or share them with another");
    }
    return {handle->is_tensor ? Term::Kind::tensor : Term::Kind::runtime, handle->position};
  }

  Term argument(const Arg& given, int depth = 0) {  // NOLINT(*-no-recursion): 2 deep at most.
    const Arg::Value* value = &given.value();
    if (const auto* expr = std::get_if<Expr>(value)) return unwrap(*expr);
    if (const auto* type = std::get_if<DType>(value)) return unwrap(*type);
    if (const auto* slice = std::get_if<Slice>(value)) {
      const auto part = [](std::optional<std::int64_t> bound) {
        return bound ? Term(Number::of_integer(*bound)) : Term(Term::Kind::none);
      };
      return tracer_.sequence(Term::Kind::slice,
                              std::array{part(slice->start), part(slice->stop), part(slice->step)});
    }
    if (const auto* tuple = std::get_if<std::vector<Arg>>(value)) {
      if (depth > 0) ir::refuse(ir::Error::Kind::type, "no function takes a tuple inside a tuple");
      std::vector<Term> items;
      for (const Arg& item : *tuple) items.push_back(argument(item, depth + 1));
      return tracer_.sequence(Term::Kind::tuple, items);
    }
    return std::holds_alternative<None>(*value) ? Term::Kind::none : Term::Kind::ellipsis;
  }

  static Term unwrap(DType type) {
    if (type > DType::f64) ir::refuse(ir::Error::Kind::type, "unknown element type");
    return static_cast<ir::Type>(type);
  }

  /// A weak number has rank 0.
  ir::Shape shape_of(const Expr& expr) {
    const Term term = unwrap(expr);
    return term.is_weak() ? ir::Shape() : tracer_.tensor(term).shape();
  }

 private:
  static inline thread_local Session* innermost_ = nullptr;
  static inline std::atomic<std::uint64_t> started_ = 0;

  ir::lang::Tracer tracer_;
  Session* outer_;
  std::uint64_t id_ = started_.fetch_add(1, std::memory_order_relaxed);
};

Traced trace(const ir::text::Source& source, std::span<const Parameter> parameters) {
  return with_public_errors([&] {
    ir::ensure(parameters.size() == source.inputs.size(), "a signature lacks an input");
    ir::lang::Tracer tracer;
    ir::Graph graph = ir::text::evaluate(source, tracer, declare(tracer, parameters));
    return Traced{std::move(graph), std::move(tracer.host())};
  });
}

Traced trace(const TraceFunction& function, std::span<const Parameter> parameters) {
  return with_public_errors([&] {
    Session session;
    std::vector<Expr> inputs;
    for (const Term& input : declare(session.tracer(), parameters)) {
      inputs.push_back(session.wrap(input));
    }
    std::vector<Term> results;
    for (const Expr& result : function(inputs)) results.push_back(session.unwrap(result));
    ir::Graph graph = session.tracer().finish(results);
    return Traced{std::move(graph), std::move(session.tracer().host())};
  });
}

}  // namespace detail

using detail::Session;
using detail::with_public_errors;

Expr call(std::string_view function, std::span<const Arg> arguments,
          std::span<const Keyword> keywords) {
  return with_public_errors([&] {
    Session& session = Session::current();
    const ir::lang::Function& callee = ir::lang::find_function(function);
    std::vector<ir::lang::Term> terms;
    std::vector<std::size_t> named;
    terms.reserve(arguments.size() + keywords.size());
    for (const Arg& argument : arguments) terms.push_back(session.argument(argument));
    for (const Keyword& keyword : keywords) {
      named.push_back(ir::lang::find_parameter(callee, keyword.name));
      terms.push_back(session.argument(keyword.value));
    }
    ir::lang::check_arguments(callee, arguments.size(), named);
    return session.wrap(ir::lang::invoke(session.tracer(), callee, terms, named));
  });
}

std::span<const std::string_view> function_names() noexcept { return ir::lang::function_names(); }

DType Expr::dtype() const {
  return with_public_errors([&] {
    Session& session = Session::current();
    return static_cast<DType>(session.tracer().common_type(std::array{session.unwrap(*this)}));
  });
}

std::vector<Expr> Expr::shape() const {
  return with_public_errors([&] {
    Session& session = Session::current();
    std::vector<Expr> extents;
    for (const ir::Extent extent : session.shape_of(*this)) {
      extents.push_back(session.wrap(session.tracer().term_of(extent)));
    }
    return extents;
  });
}

Expr Expr::shape(std::int64_t axis) const { return call("getitem", {shape(), axis}); }

std::optional<std::int64_t> Expr::as_integer() const {
  if (const auto* value = std::get_if<std::int64_t>(&state_)) return *value;
  const auto* value = std::get_if<std::uint64_t>(&state_);
  if (value == nullptr || !std::in_range<std::int64_t>(*value)) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

}  // namespace kiln
