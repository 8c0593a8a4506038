#include "ir/text/lexer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <string>
#include <vector>

#include "ir/lang/refuse.hpp"

namespace kiln::ir::text {
namespace {

constexpr char32_t kByteOrderMark = 0xFEFF;
constexpr char32_t kInvalid = 0xFFFF'FFFF;

struct Character {
  char32_t code;
  std::size_t bytes;
};

constexpr bool within(char32_t code, char32_t low, char32_t high) {
  return code >= low && code <= high;
}

/// The UTF-8 character that the text, which is not empty, starts with.
Character decode(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {kInvalid, 1};
  char32_t code = lead & (0x7FU >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if ((static_cast<unsigned char>(byte) & 0xC0U) != 0x80U) return {kInvalid, 1};
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  constexpr std::array<char32_t, 3> kLowest = {0x80, 0x800, 0x10000};
  const bool valid = within(code, kLowest[bytes - 2], 0x10FFFF) && !within(code, 0xD800, 0xDFFF);
  return valid ? Character{code, bytes} : Character{kInvalid, 1};
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_line_break(char c) { return c == '\n' || c == '\r'; }

/// Spaces of every width, as web pages and word processors leave them in pasted text.
bool is_blank(char32_t c) {
  return c == ' ' || c == '\t' || c == '\f' || c == 0xA0 || within(c, 0x2000, 0x200B) ||
         c == 0x202F || c == 0x3000 || c == kByteOrderMark;
}

/// ASCII letters, and the blocks of Latin, Greek, Cyrillic, kana, Chinese and Hangul letters.
bool is_letter(char32_t c) {
  return within(c, 'a', 'z') || within(c, 'A', 'Z') || c == '_' || c == 0xB5 ||
         (within(c, 0xC0, 0x2AF) && c != 0xD7 && c != 0xF7) || within(c, 0x386, 0x52F) ||
         within(c, 0x1E00, 0x1EFF) || within(c, 0x3041, 0x30FF) || within(c, 0x4E00, 0x9FFF) ||
         within(c, 0xAC00, 0xD7A3);
}

[[noreturn]] void refuse_character(std::string_view rest) {
  const auto [code, bytes] = decode(rest);
  if (code == 0 || rest.starts_with("\xFF\xFE") || rest.starts_with("\xFE\xFF")) {
    refuse(Error::Kind::syntax, "the text seems to be UTF-16 or binary; save it as UTF-8");
  }
  if (code == kInvalid) {
    refuse(Error::Kind::syntax, "the byte 0x{:02X} is not valid UTF-8; save the text as UTF-8",
           static_cast<unsigned char>(rest[0]));
  }
  std::string_view advice;
  if (within(code, 0x2018, 0x201F)) advice = "; type straight quotes, as in \"edge\"";
  if (within(code, 0x2010, 0x2015) || code == 0x2212) advice = ": it is a dash; type - instead";
  if (code == 0xD7 || code == 0xB7) advice = "; type * to multiply";
  if (code == 0x2026) advice = "; type three full stops";
  if (code == '!') advice = "; ~ negates a bool";
  const bool visible = code > ' ' && !within(code, 0x7F, 0x9F);
  refuse(Error::Kind::syntax, "unexpected character {}(U+{:04X}){}",
         visible ? fmt::format("'{}' ", rest.substr(0, bytes)) : "",
         static_cast<std::uint32_t>(code), advice);
}

/// A float that is too large or too small for a `double`, as Python reads it.
double saturated(std::string_view digits) {
  const std::string_view mantissa = digits.substr(0, digits.find_first_of("eE"));
  double size = static_cast<double>(std::min(mantissa.find('.'), mantissa.size())) -
                static_cast<double>(mantissa.find_first_of("123456789"));
  if (mantissa.size() < digits.size()) {
    const std::string_view exponent = digits.substr(mantissa.size() + 1);
    double scale = 0;
    for (const char c : exponent) scale = is_digit(c) ? (10 * scale) + (c - '0') : 0;
    size += exponent[0] == '-' ? -scale : scale;
  }
  return size > 0 ? kInfinity : 0;
}

int base_of(std::string_view spelling) {
  if (spelling.size() < 2 || spelling[0] != '0') return 10;
  const char letter = static_cast<char>(spelling[1] | 0x20);
  if (letter == 'x') return 16;
  if (letter == 'o') return 8;
  return letter == 'b' ? 2 : 10;
}

Number read_number(std::string_view spelling) {
  const int base = base_of(spelling);
  std::string digits(spelling.substr(base == 10 ? 0 : 2));
  std::erase(digits, '_');
  const char* end = digits.data() + digits.size();
  if (base == 10 && digits.find_first_of(".eE") != std::string::npos) {
    double value = 0;
    const auto [stop, error] = std::from_chars(digits.data(), end, value);
    if (stop == end) return Number::of_real(error == std::errc() ? value : saturated(digits));
  } else {
    std::uint64_t value = 0;
    const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
    if (error == std::errc::result_out_of_range) {
      refuse(Error::Kind::value, "the integer {:.64} does not fit 64 bits; write it as a float",
             spelling);
    }
    const bool looks_octal = base == 10 && value != 0 && digits[0] == '0';
    if (stop == end && error == std::errc() && !looks_octal) return Number::of_integer(value);
  }
  refuse(Error::Kind::syntax,
         "'{:.64}' is not a number; they are written as in 12, 0xFF, 0.5 and 1e-3", spelling);
}

}  // namespace

Token Lexer::token(Token::Kind kind, Number number) const {
  return {kind, text_.substr(start_, at_ - start_), start(), number};
}

void Lexer::skip_blanks() {
  while (at_ < text_.size()) {
    const auto [code, bytes] = decode(text_.substr(at_));
    if (is_blank(code) || (open_brackets_ > 0 && is_line_break(peek()))) {
      at_ += bytes;
    } else if (code == '#') {
      while (at_ < text_.size() && !is_line_break(peek())) ++at_;
    } else if (code == '\\' && is_line_break(peek(1))) {
      at_ += peek(1) == '\r' && peek(2) == '\n' ? 3 : 2;
    } else {
      return;
    }
  }
}

void Lexer::skip_name() {
  while (at_ < text_.size()) {
    const auto [code, bytes] = decode(text_.substr(at_));
    if (!is_letter(code) && !is_digit(peek())) return;
    at_ += bytes;
  }
}

Token Lexer::next() {
  skip_blanks();
  start_ = at_;
  if (at_ == text_.size()) return token(Token::Kind::end);
  if (is_line_break(peek())) {
    ++at_;
    return token(Token::Kind::newline);
  }
  if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
  if (peek() == '"' || peek() == '\'') return word();
  skip_name();
  return at_ > start_ ? token(Token::Kind::name) : symbol();
}

/// Takes any letters that follow too, so that `2x` and `1.0f` are refused as a whole.
Token Lexer::number() {
  skip_name();
  if (base_of(text_.substr(start_)) == 10) {
    if (peek() == '.') ++at_;
    skip_name();
    if ((text_[at_ - 1] | 0x20) == 'e' && (peek() == '+' || peek() == '-')) ++at_;
    skip_name();
  }
  const std::string_view spelling = text_.substr(start_, at_ - start_);
  if ((spelling.back() | 0x20) != 'j' || base_of(spelling) != 10) {
    return token(Token::Kind::number, read_number(spelling));
  }
  return token(Token::Kind::imaginary, read_number(spelling.substr(0, spelling.size() - 1)));
}

/// Its text has the quotes, so that it is never taken for a symbol or a name.
Token Lexer::word() {
  const char quote = peek();
  for (++at_; peek() != quote; ++at_) {
    if (peek() < ' ' || peek() > '~' || peek() == '\\') {
      refuse(Error::Kind::syntax,
             "the quotes must close on the same line, around ASCII text with no backslash");
    }
  }
  ++at_;
  return token(Token::Kind::word);
}

Token Lexer::symbol() {
  constexpr auto kLonger =
      std::to_array<std::string_view>({"**", "//", "<<", ">>", "<=", ">=", "==", "!=", "..."});
  const std::string_view rest = text_.substr(at_);
  const auto* longer = std::ranges::find_if(kLonger, [&](auto s) { return rest.starts_with(s); });
  if (longer != kLonger.end()) {
    at_ += longer->size();
  } else if (std::string_view("+-*/%@&|^~<>=()[],:;.").find(peek()) != std::string_view::npos) {
    if (peek() == '(' || peek() == '[') ++open_brackets_;
    if (peek() == ')' || peek() == ']') --open_brackets_;
    ++at_;
  } else {
    refuse_character(rest);
  }
  return token(Token::Kind::symbol);
}

Error located(const Error& error, std::string_view text, std::size_t position) {
  std::size_t line = 1;
  std::size_t start = 0;
  for (std::size_t at = 0; at < position; ++at) {
    if (!is_line_break(text[at])) continue;
    if (text[at] == '\r' || at == 0 || text[at - 1] != '\r') ++line;
    start = at + 1;
  }

  // One cell for each character, with a stand-in for whatever a terminal would not show as such.
  constexpr std::size_t kReach = 60;
  std::vector<std::string_view> cells;
  std::size_t column = 0;
  for (std::size_t at = start; at < text.size() && !is_line_break(text[at]);) {
    const auto [code, bytes] = decode(text.substr(at));
    const bool printable = code != kInvalid && code >= ' ' && !within(code, 0x7F, 0x9F);
    if (code != kByteOrderMark) {
      const std::string_view shown = printable ? text.substr(at, bytes) : "?";
      cells.push_back(is_blank(code) ? " " : shown);
      if (at < position) ++column;
    }
    at += bytes;
  }
  const std::size_t first = column > kReach ? column - kReach : 0;
  const std::size_t last = std::min(cells.size(), column + kReach);
  std::string excerpt = first > 0 ? "..." : "";
  const std::size_t indent = excerpt.size() + column - first;
  for (std::size_t at = first; at < last; ++at) excerpt += cells[at];
  if (last < cells.size()) excerpt += "...";

  const std::string number = std::to_string(line);
  return {error.kind(),
          fmt::format("{} (line {}, column {})\n  {} | {}\n  {:{}} | {:>{}}", error.what(), line,
                      column + 1, number, excerpt, "", number.size(), '^', indent + 1)};
}

}  // namespace kiln::ir::text
