// libFuzzer's entry. KILN_FUZZ names the function that it drives.

#include <cstddef>
#include <cstdint>

#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  kiln::fuzz::KILN_FUZZ({reinterpret_cast<const char*>(data), size});
  return 0;
}
