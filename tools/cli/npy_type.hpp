#pragma once

#include <kiln/types.hpp>
#include <string>
#include <string_view>

namespace kiln::cli {

struct NpyType {
  DType type;
  bool swapped;  ///< Whether its bytes are in the other order than this machine's.
};

/// From a spelling that `numpy.dtype` takes, such as "<f4", "f" or "float32".
NpyType parse_npy_type(std::string_view descr);

/// As NumPy saves it.
std::string npy_type_code(DType type);

}  // namespace kiln::cli
