#pragma once

#include <string>

#include "backends/cuda/ptx.hpp"

namespace kiln::cuda {

/// Appends a program to the text, as a kernel of that name, and says how to launch it.
Entry write_stage(const ir::Program& program, std::string name, std::string& text);

}  // namespace kiln::cuda
