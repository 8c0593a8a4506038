#include "ir/lang/lengths.hpp"

#include <algorithm>
#include <utility>

#include "ir/lang/refuse.hpp"

namespace kiln::ir::lang {
namespace {

constexpr std::size_t kMostTerms = 64;
constexpr std::size_t kMostFactors = 16;
constexpr std::size_t kMostAssumptions = 1024;

[[noreturn]] void refuse_too_many() {
  refuse(Error::Kind::limit,
         "the kernel derives too many or too large lengths from its dynamic axes: the limit is {} "
         "different ones",
         kSymbolCount - kFirstDerivedSymbol);
}

}  // namespace

Length::Length(std::int64_t constant) { add("", constant, 1); }

Length Length::of_symbol(int symbol) {
  Length length;
  length.add({static_cast<char>(symbol)}, 1, 1);
  return length;
}

void Length::add(const std::string& factors, std::int64_t coefficient, std::int64_t scale) {
  std::int64_t& total = terms_[factors];
  if (__builtin_mul_overflow(coefficient, scale, &coefficient) ||
      __builtin_add_overflow(total, coefficient, &total) || terms_.size() > kMostTerms ||
      factors.size() > kMostFactors) {
    refuse_too_many();
  }
  if (total == 0) terms_.erase(factors);
}

std::optional<std::int64_t> Length::constant() const {
  if (terms_.empty()) return 0;
  const auto& [factors, coefficient] = *terms_.rbegin();
  return factors.empty() ? std::optional(coefficient) : std::nullopt;
}

std::optional<std::int64_t> Length::value(std::span<const std::int64_t> symbols) const noexcept {
  std::int64_t total = 0;
  for (const auto& [factors, coefficient] : terms_) {
    std::int64_t term = coefficient;
    for (const char symbol : factors) {
      if (__builtin_mul_overflow(term, symbols[static_cast<unsigned char>(symbol)], &term))
        return std::nullopt;
    }
    if (__builtin_add_overflow(total, term, &total)) return std::nullopt;
  }
  return total;
}

Length operator+(Length a, const Length& b) {
  for (const auto& [factors, coefficient] : b.terms_) a.add(factors, coefficient, 1);
  return a;
}

Length operator*(const Length& a, const Length& b) {
  Length product;
  for (const auto& [in_a, times_a] : a.terms_) {
    for (const auto& [in_b, times_b] : b.terms_) {
      std::string factors(in_a.size() + in_b.size(), '\0');
      std::ranges::merge(in_a, in_b, factors.begin());
      product.add(factors, times_a, times_b);
    }
  }
  return product;
}

Length DerivedLengths::length_of(Extent extent) const {
  if (!extent.is_symbolic()) return extent.length();
  if (extent.symbol() >= kFirstDerivedSymbol) {
    const Quotient& derived = symbols_[extent.symbol() - kFirstDerivedSymbol];
    if (derived.divisor == 1) return derived.dividend;
  }
  return Length::of_symbol(extent.symbol());
}

Extent DerivedLengths::extent_of(Length dividend, std::int64_t divisor) {
  if (const auto known = dividend.constant()) return std::max<std::int64_t>(*known, 0) / divisor;
  const auto divides = [&](const auto& term) {
    return term.first.empty() || term.second % divisor == 0;
  };
  if (std::ranges::all_of(dividend.terms_, divides)) {
    for (const auto& [factors, coefficient] : std::exchange(dividend.terms_, {})) {
      dividend.add(factors, (coefficient / divisor) - (coefficient % divisor < 0 ? 1 : 0), 1);
    }
    divisor = 1;
  }
  const int last = static_cast<unsigned char>(dividend.terms_.rbegin()->first[0]);
  if (divisor == 1 && dividend == Length::of_symbol(last)) return Extent::symbolic(last);

  const Quotient wanted{std::move(dividend), divisor};
  const auto at = static_cast<int>(std::ranges::find(symbols_, wanted) - symbols_.begin());
  if (kFirstDerivedSymbol + at == kSymbolCount) refuse_too_many();
  if (at == std::ssize(symbols_)) symbols_.push_back(wanted);
  return Extent::symbolic(kFirstDerivedSymbol + at);
}

void DerivedLengths::assume_at_most(const Length& low, const Length& high) {
  Length margin = high - low;
  const bool is_sure =
      std::ranges::all_of(margin.terms_, [](const auto& term) { return term.second > 0; });
  if (is_sure || std::ranges::count(margins_, margin) > 0) return;
  if (margins_.size() == kMostAssumptions) refuse_too_many();
  margins_.push_back(std::move(margin));
}

bool DerivedLengths::evaluate(std::span<std::int64_t> symbols) const noexcept {
  for (std::size_t at = kFirstDerivedSymbol; const auto& [dividend, divisor] : symbols_) {
    symbols[at] = dividend.value(symbols).value_or(0) / divisor;
    if (symbols[at++] < 1) return false;
  }
  return std::ranges::all_of(margins_,
                             [&](const Length& margin) { return margin.value(symbols) >= 0; });
}

}  // namespace kiln::ir::lang
