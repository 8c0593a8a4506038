#pragma once

#include <cstdio>
#include <string>

#include "tools/cli/array.hpp"

namespace kiln::cli {

/// Reads a file of NumPy's format, version 1, 2 or 3, from its start to its end. Throws a
/// `std::runtime_error` that names what is wrong with it.
Array read_npy(std::FILE* file);

/// Reads the header alone.
Layout read_npy_layout(std::FILE* file);

/// What goes before the elements of an array in C order to make a file of it.
std::string npy_header(const Layout& layout);

}  // namespace kiln::cli
