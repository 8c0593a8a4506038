#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "ir/error.hpp"
#include "ir/graph/number.hpp"

namespace kiln::ir::text {

struct Token {
  enum class Kind : std::uint8_t { name, number, imaginary, word, symbol, newline, end };

  Kind kind = Kind::end;
  std::string_view text;
  std::uint32_t position = 0;
  Number number;

  [[nodiscard]] bool is(std::string_view symbol) const { return text == symbol; }
};

/// Splits text into tokens as Python does, but without indentation. A copy can look ahead.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next();
  /// Where the last token, or the fault that `next` threw, begins.
  [[nodiscard]] std::uint32_t start() const { return static_cast<std::uint32_t>(start_); }

 private:
  [[nodiscard]] char peek(std::size_t ahead = 0) const {
    return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0';
  }
  [[nodiscard]] Token token(Token::Kind kind, Number number = {}) const;
  void skip_blanks();
  void skip_name();
  Token number();
  Token word();
  Token symbol();

  std::string_view text_;
  std::size_t at_ = 0;
  std::size_t start_ = 0;
  int open_brackets_ = 0;
};

/// The same error, with the line and column of a byte of the text, that line, and a caret.
Error located(const Error& error, std::string_view text, std::size_t position);

}  // namespace kiln::ir::text
