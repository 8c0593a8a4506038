#include <cstdio>

// What the private copy of asmjit prints a failed assertion to; see asmjit.cmake.
extern "C" {
std::FILE* kiln_asmjit_stderr = stderr;
}
