#include "tools/cli/npy.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <optional>
#include <string_view>
#include <system_error>

#include "tools/cli/fail.hpp"
#include "tools/cli/npy_type.hpp"

namespace kiln::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kLongestHeader = 65535;

struct Header {
  Layout layout;
  bool swapped = false;
};

/// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<Layout::Order> order;
    std::optional<Extents> shape;
    expect("{");
    items("}", [&] {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("it holds records; save each field to a file of its own");
        descr = quoted();
      } else if (key == "fortran_order") {
        order = boolean() ? Layout::Order::fortran : Layout::Order::c;
      } else if (key == "shape") {
        shape.emplace();
        expect("(");
        items(")", [&] { shape->push_back(extent()); });
      } else {
        damaged("descr, fortran_order or shape");
      }
    });
    if (!descr || !order || !shape) damaged("descr, fortran_order and shape");
    skip_spaces();
    if (!rest_.empty()) damaged("nothing after the dictionary");
    const NpyType element = parse_npy_type(*descr);
    return {Layout::packed(element.type, *shape, *order), element.swapped};
  }

 private:
  [[noreturn]] static void damaged(std::string_view expected) {
    fail("its header is damaged: expected {}", expected);
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged(fmt::format("'{}'", token));
  }

  template <class ReadItem>
  void items(std::string_view closer, ReadItem read_item) {
    while (!accept(closer)) {
      read_item();
      if (!accept(",")) return expect(closer);
    }
  }

  std::string_view quoted() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!accept(quote)) continue;
      const std::string_view text = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(text.size());
      expect(quote);
      return text;
    }
    damaged("a quoted string");
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  std::int64_t extent() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) damaged("an extent from 0 to 2^63");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // As Python 2 wrote its long integers.
    return value;
  }

  std::string_view rest_;
};

std::size_t read_some(std::FILE* file, void* to, std::size_t size) {
  const std::size_t got = std::fread(to, 1, size, file);
  if (std::ferror(file) != 0) throw std::system_error(errno, std::generic_category());
  return got;
}

std::string read_header_part(std::FILE* file, std::size_t size) {
  std::string bytes(size, '\0');
  if (read_some(file, bytes.data(), size) < size) fail("it is truncated within its header");
  return bytes;
}

void check_magic(std::FILE* file) {
  std::string start(kMagic.size(), '\0');
  start.resize(read_some(file, start.data(), start.size()));
  if (start.empty()) fail("it is empty");
  if (kMagic.starts_with(start)) return;
  if (start.starts_with("PK")) {
    fail("it is a zip archive, such as .npz or .pt, not a .npy file; unzip it or use numpy.save");
  }
  if (start.starts_with("\x1f\x8b")) fail("it is compressed with gzip; decompress it first");
  if (start.starts_with("\x80")) fail("it is a Python pickle, not a .npy file; use numpy.save");
  fail("it is not a .npy file, as it does not begin with \\x93NUMPY; write it with numpy.save");
}

Header read_header(std::FILE* file) {
  check_magic(file);
  const std::string version = read_header_part(file, 2);
  const auto major = static_cast<std::uint8_t>(version[0]);
  const auto minor = static_cast<std::uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail("it has version {}.{} of the .npy format, and kiln reads 1.0, 2.0 and 3.0", major, minor);
  }
  std::size_t length = 0;
  int shift = 0;
  for (const char byte : read_header_part(file, major == 1 ? 2 : 4)) {
    length |= std::size_t{static_cast<std::uint8_t>(byte)} << shift;
    shift += 8;
  }
  if (length > kLongestHeader) {
    fail("its header has {} bytes, too many for an array of plain numbers", length);
  }
  return HeaderParser(read_header_part(file, length)).parse();
}

void check_complete(const Layout& layout, std::int64_t bytes_present) {
  if (bytes_present >= layout.bytes()) return;
  fail("it is truncated: {} takes {} bytes, and {} follow the header", layout.describe(),
       layout.bytes(), bytes_present);
}

}  // namespace

Layout read_npy_layout(std::FILE* file) { return read_header(file).layout; }

Array read_npy(std::FILE* file) {
  const Header header = read_header(file);
  // Where the size is known, a header's claim is checked before memory is taken for it.
  struct stat status{};
  if (fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode)) {
    check_complete(header.layout, status.st_size - std::ftell(file));
  }
  Array array(header.layout);
  const std::span<std::byte> memory = array.memory();
  check_complete(header.layout, read_some(file, memory.data(), memory.size()));
  if (std::fgetc(file) != EOF) {
    fail("more bytes follow its {} array: it holds several arrays, or was changed as text",
         header.layout.describe());
  }
  if (header.swapped) {
    const DType type = header.layout.type;
    const std::int64_t size = size_of(type) / (type == DType::c64 || type == DType::c128 ? 2 : 1);
    for (auto at = memory.begin(); at != memory.end(); at += size) std::reverse(at, at + size);
  }
  return array;
}

std::string npy_header(const Layout& layout) {
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 npy_type_code(layout.type), fmt::join(layout.shape, ", "),
                                 layout.shape.size() == 1 ? "," : "");
  // The format asks for elements that start at a multiple of 64 bytes.
  constexpr std::size_t kPrefixBytes = kMagic.size() + 4;
  text.append(63 - (kPrefixBytes + text.size()) % 64, ' ');
  text += '\n';
  return fmt::format("{}{}{}{}{}", kMagic, "\1\0"sv, static_cast<char>(text.size() & 255),
                     static_cast<char>(text.size() >> 8), text);
}

}  // namespace kiln::cli
