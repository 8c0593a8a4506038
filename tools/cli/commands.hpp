#pragma once

#include <string>
#include <vector>

namespace kiln::cli {

/// What the command line says, once its options are told apart.
struct Invocation {
  std::string kernel;                 ///< The text.
  std::vector<std::string> operands;  ///< Such as "x=x.npy".
  std::string target;                 ///< Empty for the default.
  std::string accuracy = "precise";
  int threads = 0;
  std::string emit = "asm";
  std::vector<std::string> outputs;
};

/// Each gives what goes to standard output, or throws.
std::string info();
std::string dump(const Invocation& invocation);
std::string run(const Invocation& invocation);
std::string bench(const Invocation& invocation);

}  // namespace kiln::cli
