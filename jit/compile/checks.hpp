#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "jit/compile/driver.hpp"

// The slow checks of a call's arguments, which throw an error that names the cause.
namespace kiln::detail {

/// Their number, sizes and place, and that axes with one symbol are equally long.
void check_inputs(const KernelState& kernel, std::span<const Argument> inputs);

/// That the arguments after the inputs can hold the results.
void check_outputs(const KernelState& kernel, const Trace& trace,
                   std::span<const Argument> arguments);

/// "input x", or "output 1".
std::string name_of_argument(const KernelState& kernel, std::size_t at);

}  // namespace kiln::detail
