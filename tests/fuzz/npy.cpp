// Reads bytes as a .npy file and prints the array. One in C order must also survive being written.

#include "tools/cli/npy.hpp"

#include <optional>
#include <stdexcept>

#include "tests/fuzz/fuzz.hpp"
#include "tools/cli/files.hpp"

namespace kiln::fuzz {
namespace {

std::optional<cli::Array> read(std::string_view bytes) {
  // A real file, whose size the reader can see, so that a huge shape takes no memory.
  const cli::File file(std::tmpfile());
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0) {
    throw std::logic_error("cannot write a temporary file");
  }
  try {
    return cli::read_npy(file.get());
  } catch (const std::runtime_error&) {
    return {};
  }
}

}  // namespace

bool try_npy(std::string_view bytes) {
  const std::optional<cli::Array> array = read(bytes);
  if (!array) return false;
  const std::string text = to_text(*array);

  const cli::Layout& layout = array->layout();
  std::string written = npy_header(layout);
  written.append(reinterpret_cast<const char*>(array->memory().data()), array->memory().size());
  const std::optional<cli::Array> again = read(written);
  if (again && (again->layout().strides != layout.strides || to_text(*again) == text)) return true;
  throw std::logic_error("an array changed on its way through a file");
}

}  // namespace kiln::fuzz
