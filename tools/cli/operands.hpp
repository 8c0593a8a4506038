#pragma once

#include <kiln/kernel.hpp>
#include <span>
#include <string>
#include <vector>

#include "tools/cli/array.hpp"

namespace kiln::cli {

/// A kernel's arguments, and the arrays behind them.
struct Operands {
  std::vector<Argument> arguments;
  std::vector<Array> arrays;

  /// Adds an array as the next argument.
  void add(Array array);
};

enum class Need : std::uint8_t { signature, elements };

/// The inputs of `kernel`, in its order, from words such as "x=x.npy", "s=0.5" and "b=f32:64x10".
Operands read_inputs(const Kernel& kernel, std::span<const std::string> words, Need need);

}  // namespace kiln::cli
