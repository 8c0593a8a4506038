#pragma once

#include <cstddef>
#include <functional>
#include <kiln/expr.hpp>
#include <kiln/kernel.hpp>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace kiln {

/// Gives a kernel's results from its inputs. It is called for each new signature, on the thread
/// that brought it and under no lock of kiln's, so perhaps on several threads at once. The first
/// run to succeed fixes what the kernel computes for that signature. What it throws reaches the
/// caller unchanged, except that `std::bad_alloc` becomes an `Error`.
using TracedFunction = std::function<std::vector<Expr>(std::span<const Expr>)>;

/// A kernel with one input for each of `input_names`, which appear in errors and dumps.
KILN_API Kernel jit(std::vector<std::string> input_names, TracedFunction function,
                    const Options& options = {});

namespace detail {

/// For bindings: the results of a kernel's text, inside the function that is being traced.
KILN_API std::vector<Expr> call_text(std::string_view text, std::span<const Expr> inputs);

template <class Results>
std::vector<Expr> result_list(const Results& results) {
  if constexpr (std::is_same_v<Results, Expr>) {
    return {results};
  } else if constexpr (std::is_same_v<Results, std::vector<Expr>>) {
    return results;
  } else {
    return std::apply([](const auto&... each) { return std::vector<Expr>{each...}; }, results);
  }
}

template <std::size_t>
using ExprAt = const Expr&;

/// Tries one more parameter at a time, until the function accepts them.
template <class Function, std::size_t... At>
Kernel jit_with(Function function, const Options& options, std::index_sequence<At...> /*inputs*/) {
  if constexpr (std::is_invocable_v<const Function&, ExprAt<At>...>) {
    return jit(
        {std::string("arg").append(std::to_string(At))...},
        [function = std::move(function)]([[maybe_unused]] std::span<const Expr> inputs) {
          return result_list(function(inputs[At]...));
        },
        options);
  } else if constexpr (sizeof...(At) < 32) {
    return jit_with(std::move(function), options, std::make_index_sequence<sizeof...(At) + 1>());
  } else {
    static_assert(sizeof(Function) == 0, "kiln::jit needs a function of at most 32 kiln::Expr");
  }
}

}  // namespace detail

/// A kernel from a function that takes an `Expr` for each input, and returns an `Expr` or a
/// tuple, pair, array or vector of them.
template <class Function>
Kernel jit(Function function, const Options& options = {}) {
  return detail::jit_with(std::move(function), options, std::index_sequence<>());
}

}  // namespace kiln
