// Operators wait on an explicit stack and only brackets recurse, so a chain of any length is safe.

#include <algorithm>
#include <array>
#include <functional>
#include <optional>

#include "ir/interner.hpp"
#include "ir/lang/functions.hpp"
#include "ir/lang/refuse.hpp"
#include "ir/text/lexer.hpp"
#include "ir/text/names.hpp"
#include "ir/text/source.hpp"

namespace kiln::ir::text {
namespace {

using Kind = Instruction::Kind;

struct Operator {
  std::string_view symbol;
  std::string_view function;
  int precedence;
};

constexpr int kComparison = 1;
constexpr int kPrefix = 8;
constexpr int kPower = 9;

// clang-format off
constexpr auto kInfixOperators = std::to_array<Operator>({
    {"**", "power", kPower},
    {"*", "multiply", 7}, {"/", "divide", 7}, {"//", "floor_divide", 7}, {"%", "remainder", 7},
    {"@", "matmul", 7},
    {"+", "add", 6}, {"-", "subtract", 6},
    {"<<", "left_shift", 5}, {">>", "right_shift", 5},
    {"&", "bitwise_and", 4},
    {"^", "bitwise_xor", 3},
    {"|", "bitwise_or", 2},
    {"<", "less", kComparison}, {"<=", "less_equal", kComparison}, {"==", "equal", kComparison},
    {">", "greater", kComparison}, {">=", "greater_equal", kComparison},
    {"!=", "not_equal", kComparison},
});
constexpr auto kPrefixOperators = std::to_array<Operator>({
    {"-", "negative", kPrefix}, {"+", "positive", kPrefix}, {"~", "invert", kPrefix},
});
// clang-format on

const Operator* find_operator(std::span<const Operator> table, const Token& token) {
  const auto found = std::ranges::find(table, token.text, &Operator::symbol);
  return found == table.end() ? nullptr : &*found;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : lexer_(text) { source_.text = text; }

  Source parse() && {
    try {
      advance();
      statements();
    } catch (const Error& error) {
      throw located(error, source_.text, blamed_.value_or(lexer_.start()));
    }
    return std::move(source_);
  }

 private:
  struct Pending {
    const Operator* op;
    std::uint32_t position;
  };
  struct Binding {
    std::string_view name;
    Instruction read;
  };

  // Tokens

  void advance() { token_ = lexer_.next(); }

  bool accept(std::string_view symbol) {
    if (!token_.is(symbol)) return false;
    advance();
    return true;
  }

  bool next_is(std::string_view symbol) {
    Lexer ahead = lexer_;
    try {
      return ahead.next().is(symbol);
    } catch (const Error&) {
      blamed_ = ahead.start();
      throw;
    }
  }

  [[nodiscard]] bool at_end_of_statement() const {
    return token_.kind == Token::Kind::newline || token_.kind == Token::Kind::end || token_.is(";");
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    if (token_.kind == Token::Kind::name) check_not_keyword(token_.text);
    if (token_.is("="))
      refuse(Error::Kind::syntax, "only a single name can be assigned to; to compare, use ==");
    if (token_.kind == Token::Kind::newline || token_.kind == Token::Kind::end) {
      refuse(Error::Kind::syntax, "expected {} before the end of the {}", wanted,
             token_.kind == Token::Kind::end ? "text" : "line");
    }
    refuse(Error::Kind::syntax, "expected {}, not '{:.64}'", wanted, token_.text);
  }

  /// Runs a check whose error, if any, belongs to an earlier token.
  template <class Check>
  decltype(auto) blaming(std::uint32_t position, const Check& check) {
    try {
      return check();
    } catch (const Error&) {
      blamed_ = position;
      throw;
    }
  }

  void open_bracket() {
    if (++depth_ > kMaxNesting) refuse_nesting();
    advance();
  }

  void close_bracket(std::string_view symbol) {
    --depth_;
    if (!accept(symbol)) unexpected(symbol == ")" ? "')'" : "']'");
  }

  [[noreturn]] static void refuse_nesting() {
    refuse(Error::Kind::limit, "the expression is nested more than {} deep; name its parts",
           kMaxNesting);
  }

  // Code

  void emit(Kind kind, std::uint32_t position, std::ptrdiff_t operand = 0, std::size_t count = 0) {
    source_.code.push_back(
        {kind, position, static_cast<std::int32_t>(operand), static_cast<std::int32_t>(count)});
  }

  void emit_call(const lang::Function& function, std::uint32_t position, std::size_t count) {
    emit(Kind::call, position, &function - lang::functions().data(), count);
  }

  void emit_constant(const lang::Object& constant, std::uint32_t position) {
    if (constant.kind == lang::Object::Kind::none) return emit(Kind::none, position);
    if (constant.kind == lang::Object::Kind::type) {
      return emit(Kind::type, position, static_cast<std::ptrdiff_t>(constant.type));
    }
    if (constant.kind == lang::Object::Kind::complex_type) {
      return emit(Kind::complex_type, position, static_cast<std::ptrdiff_t>(constant.type));
    }
    emit(Kind::number, position, std::ssize(source_.numbers));
    source_.numbers.push_back(constant.number);
  }

  /// How to read a name. Its kind is `none` until the name is bound.
  Instruction& binding(std::string_view name) {
    const auto fresh = static_cast<std::int32_t>(bindings_.size());
    const std::int32_t found =
        names_.intern(std::hash<std::string_view>()(name), fresh, [&](std::int32_t known) {
          return bindings_[static_cast<std::size_t>(known)].name == name;
        });
    if (found == fresh) bindings_.push_back({name, {}});
    return bindings_[static_cast<std::size_t>(found)].read;
  }

  // Statements

  void statements() {
    std::optional<std::uint32_t> result;
    for (;; advance()) {
      if (!at_end_of_statement()) {
        if (result) {
          blamed_ = result;
          refuse(Error::Kind::syntax,
                 "only the last statement can be a result; assign this one to a name, or put "
                 "brackets around an expression that runs over several lines");
        }
        if (token_.kind == Token::Kind::name && next_is("=")) {
          assignment();
        } else {
          result = token_.position;
          expressions();
        }
        if (!at_end_of_statement()) unexpected("an operator or the end of the statement");
      }
      if (token_.kind == Token::Kind::end) break;
    }
    if (!result)
      refuse(Error::Kind::syntax, "the kernel has no result: its text must end with an expression");
  }

  void assignment() {
    const Token name = token_;
    check_assignable(name.text);
    advance();
    advance();
    expressions();
    emit(Kind::store, name.position);
    binding(name.text) = {.kind = Kind::load, .operand = variable_count_++};
  }

  /// One expression, or a tuple without brackets.
  void expressions() {
    const std::uint32_t position = token_.position;
    expression();
    if (!token_.is(",")) return;
    std::size_t count = 1;
    for (; accept(",") && !at_end_of_statement(); ++count) expression();
    emit(Kind::tuple, position, 0, count);
  }

  // Expressions. The operators that wait below `base` belong to the enclosing ones.

  void expression() {
    const std::size_t base = pending_.size();
    do {
      while (const Operator* prefix = find_operator(kPrefixOperators, token_)) push(*prefix, base);
      atom();
      trailers();
    } while (infix(base));
    flush(base, 0);
  }

  bool infix(std::size_t base) {
    const Operator* op = find_operator(kInfixOperators, token_);
    if (op == nullptr) return false;
    if (op->precedence == kComparison && pending_.size() > base &&
        pending_[base].op->precedence == kComparison) {
      refuse(Error::Kind::syntax,
             "comparisons do not chain; bracket each and join them with & or |, as in "
             "(0 < x) & (x < 1)");
    }
    const std::size_t after = token_.position + token_.text.size();
    const std::string_view rest = std::string_view(source_.text).substr(after);
    if (rest.starts_with('=')) {
      refuse(Error::Kind::syntax, "there is no '{0}='; write x = x {0} y", op->symbol);
    }
    if ((op->symbol == "&" || op->symbol == "|") && rest.starts_with(op->symbol)) {
      refuse(Error::Kind::syntax, "there is no '{0}{0}'; write a single {0}", op->symbol);
    }
    if (op->precedence != kPower) flush(base, op->precedence);
    push(*op, base);
    return true;
  }

  /// Only `- - x` and `a ** b ** c` pile up operators, and those are nesting.
  void push(const Operator& op, std::size_t base) {
    if (pending_.size() - base >= kMaxNesting) refuse_nesting();
    pending_.push_back({&op, token_.position});
    advance();
  }

  /// Emits the waiting operators that bind at least as tightly as `precedence`.
  void flush(std::size_t base, int precedence) {
    for (; pending_.size() > base && pending_.back().op->precedence >= precedence;
         pending_.pop_back()) {
      const auto [op, position] = pending_.back();
      emit_call(lang::find_function(op->function), position, op->precedence == kPrefix ? 1 : 2);
    }
  }

  void atom() {
    if (token_.kind == Token::Kind::name) return name();
    if (token_.is("(")) return bracketed(Kind::tuple, ")");
    if (token_.is("[")) return bracketed(Kind::list, "]");
    if (token_.kind == Token::Kind::number) {
      emit_constant(token_.number, token_.position);
    } else if (token_.kind == Token::Kind::imaginary) {
      emit_constant(Number(), token_.position);
      emit_constant(token_.number, token_.position);
      emit_call(lang::find_function("complex"), token_.position, 2);
    } else if (token_.kind == Token::Kind::word) {
      emit(Kind::word, token_.position, 0, token_.text.size() - 2);
    } else if (token_.is("...")) {
      emit(Kind::ellipsis, token_.position);
    } else {
      unexpected("an expression");
    }
    advance();
  }

  /// Reads items up to a closing bracket, and says whether they were one item with no comma.
  bool items(std::string_view closing, void (Parser::*item)(), std::size_t& count) {
    open_bracket();
    bool comma = true;
    for (; comma && !token_.is(closing); ++count) {
      (this->*item)();
      comma = accept(",");
    }
    close_bracket(closing);
    return count == 1 && !comma;
  }

  void bracketed(Kind kind, std::string_view closing) {
    const std::uint32_t position = token_.position;
    std::size_t count = 0;
    const bool single = items(closing, &Parser::expression, count);
    if (!single || kind == Kind::list) emit(kind, position, 0, count);
  }

  void name() {
    check_not_keyword(token_.text);
    const bool prefixed = (token_.is("np") || token_.is("numpy")) && next_is(".");
    if (prefixed) {
      advance();
      advance();
      if (token_.kind != Token::Kind::name) unexpected("a name");
    }
    const std::string_view name = token_.text;
    const std::uint32_t position = token_.position;
    advance();
    if (token_.is("(")) return call(name, position, 0);
    blaming(position, [&] { read(name, position, prefixed); });
  }

  void read(std::string_view name, std::uint32_t position, bool prefixed) {
    if (prefixed || binding(name).kind == Kind::none) {
      if (const auto constant = find_constant(name, prefixed)) {
        return emit_constant(*constant, position);
      }
      if (prefixed)
        refuse(Error::Kind::syntax, "NumPy's '{:.64}' is no constant or type that kiln has", name);
      check_assignable(name);
      if (source_.inputs.size() + 1 == lang::kMaxOperands) {
        refuse(Error::Kind::limit, "too many inputs: with the outputs, the limit is {}",
               lang::kMaxOperands);
      }
      binding(name) = {.kind = Kind::input,
                       .operand = static_cast<std::int32_t>(source_.inputs.size())};
      source_.inputs.emplace_back(name);
    }
    const Instruction bound = binding(name);
    emit(bound.kind, position, bound.operand);
  }

  /// Where a type must stand, a complex type's name means that, unless a variable has taken it.
  /// Inlined, it would add to the stack that each level of nested calls takes.
  [[gnu::noinline]] bool takes_type(const lang::Function& function, std::size_t parameter) {
    const bool wants_type =
        parameter < lang::kMaxParameters && function.parameters->names[parameter] == "dtype";
    const std::optional<lang::Object> type = wants_type ? find_type(token_.text) : std::nullopt;
    if (!type || !(next_is(",") || next_is(")")) || binding(token_.text).kind == Kind::load) {
      return false;
    }
    emit_constant(*type, token_.position);
    advance();
    return true;
  }

  /// `positional` arguments are on the stack already. Calling a type converts to it.
  void call(std::string_view name, std::uint32_t position, std::size_t positional) {
    const std::optional<lang::Object> type = find_type(name);
    const lang::Function& function = blaming(position, [&]() -> const lang::Function& {
      return lang::find_function(type ? "astype" : name);
    });
    InlineVector<std::size_t, lang::kMaxParameters + 1> named;
    open_bracket();
    for (bool comma = true; comma && !token_.is(")"); comma = accept(",")) {
      if (token_.kind == Token::Kind::name && next_is("=")) {
        named.push_back(lang::find_parameter(function, token_.text));
        if (named.size() > lang::kMaxParameters) lang::check_arguments(function, positional, named);
        advance();
        advance();
        if (!takes_type(function, named.back())) expression();
        emit(Kind::keyword, position, static_cast<std::ptrdiff_t>(named.back()));
      } else {
        if (!named.empty())
          refuse(Error::Kind::syntax, "an argument without a name cannot follow a named one");
        if (!takes_type(function, positional++)) expression();
      }
    }
    close_bracket(")");
    if (type && named.empty()) {
      emit_constant(*type, position);
      ++positional;
    }
    blaming(position, [&] { lang::check_arguments(function, positional, named); });
    emit_call(function, position, positional + named.size());
  }

  /// The indices, members and methods that follow an atom.
  void trailers() {
    while (token_.is("[") || token_.is(".")) {
      if (accept(".")) {
        member();
      } else {
        const std::uint32_t position = token_.position;
        std::size_t count = 0;
        if (!items("]", &Parser::index, count)) emit(Kind::tuple, position, 0, count);
        if (count == 0) {
          blamed_ = position;
          refuse(Error::Kind::syntax, "the index is empty");
        }
        emit_call(lang::find_function("getitem"), position, 2);
      }
    }
  }

  void member() {
    if (token_.kind != Token::Kind::name) unexpected("a name");
    const std::string_view name = token_.text;
    const std::uint32_t position = token_.position;
    advance();
    if (token_.is("(")) return call(name, position, 1);
    if (name == "real" || name == "imag") return emit_call(lang::find_function(name), position, 1);
    const Attribute attribute = blaming(position, [&] { return find_attribute(name); });
    emit(Kind::attribute, position, static_cast<std::ptrdiff_t>(attribute));
  }

  void index() {
    const std::uint32_t position = token_.position;
    if (token_.is(":")) {
      emit(Kind::none, position);
    } else {
      expression();
    }
    if (!token_.is(":")) return;
    for (int part = 0; part < 2; ++part) {
      if (accept(":") && !token_.is(":") && !token_.is(",") && !token_.is("]")) {
        expression();
      } else {
        emit(Kind::none, position);
      }
    }
    emit(Kind::slice, position, 0, 3);
  }

  Lexer lexer_;
  Token token_;
  Source source_;
  std::vector<Pending> pending_;
  std::vector<Binding> bindings_;
  Interner names_;
  std::int32_t variable_count_ = 0;
  int depth_ = 0;
  std::optional<std::uint32_t> blamed_;  ///< Where an error points, if not at the current token.
};

}  // namespace

Source parse(std::string_view text) {
  if (text.size() > kMaxTextBytes) {
    refuse(Error::Kind::limit,
           "the kernel's text is too long: {} bytes, and the limit is 1 MB ({})", text.size(),
           kMaxTextBytes);
  }
  return Parser(text).parse();
}

}  // namespace kiln::ir::text
