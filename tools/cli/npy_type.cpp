#include "tools/cli/npy_type.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "tools/cli/fail.hpp"

namespace kiln::cli {
namespace {

constexpr char kOwnOrder = std::endian::native == std::endian::little ? '<' : '>';

/// One of NumPy's types on 64-bit Linux. Only a kind and a letter may follow a byte order.
struct Spellings {
  char kind;  ///< Is followed by the size in bytes.
  std::string_view letters;
  std::array<std::string_view, 6> names;
};

/// In the order of `DType`. NumPy saves ml_dtypes' bfloat16 as two raw bytes.
constexpr auto kTypes = std::to_array<Spellings>({
    {'b', "?", {"bool", "bool_"}},
    {'i', "b", {"int8", "byte"}},
    {'i', "h", {"int16", "short"}},
    {'i', "i", {"int32", "intc"}},
    {'i', "lqnp", {"int64", "long", "longlong", "intp", "int", "int_"}},
    {'u', "B", {"uint8", "ubyte"}},
    {'u', "H", {"uint16", "ushort"}},
    {'u', "I", {"uint32", "uintc"}},
    {'u', "LQNP", {"uint64", "ulong", "ulonglong", "uintp", "uint"}},
    {'f', "e", {"float16", "half"}},
    {'V', "", {"bfloat16"}},
    {'f', "f", {"float32", "single"}},
    {'f', "d", {"float64", "double", "float"}},
    {'c', "F", {"complex64", "csingle"}},
    {'c', "D", {"complex128", "cdouble", "complex"}},
});

bool spells(DType type, std::string_view code, bool has_order) {
  const auto& [kind, letters, names] = kTypes[static_cast<std::size_t>(type)];
  if (code.empty()) return false;
  if (code.size() == 1) return letters.find(code) != std::string_view::npos;
  if (!has_order && std::ranges::count(names, code) > 0) return true;
  std::int64_t size = 0;
  const char* end = code.data() + code.size();
  return code.front() == kind && std::from_chars(code.data() + 1, end, size).ptr == end &&
         size == size_of(type);
}

[[noreturn]] void refuse(std::string_view descr, std::string_view code) {
  const auto starts_with = [&](auto... starts) { return (code.starts_with(starts) || ...); };
  if (starts_with('O', "object")) {
    fail("it holds pickled Python objects; save an array of numbers instead");
  }
  if (starts_with('S', 'U', "str", "bytes", "unicode") || code == "c") {
    fail("it holds strings; convert them to numbers with astype");
  }
  if (starts_with('M', 'm', "datetime", "timedelta")) {
    fail("it holds dates or durations; convert them with astype('int64')");
  }
  fail("kiln has no type for its elements, {}; convert them with astype", in_quotes(descr));
}

}  // namespace

NpyType parse_npy_type(std::string_view descr) {
  const bool has_order = descr.find_first_of("<>|=") == 0;
  const std::string_view code = descr.substr(has_order ? 1 : 0);
  const bool swapped = descr.find_first_of("<>") == 0 && descr.front() != kOwnOrder;
  for (std::size_t at = 0; at < kTypes.size(); ++at) {
    const auto type = static_cast<DType>(at);
    if (spells(type, code, has_order)) return {type, swapped};
  }
  refuse(descr, code);
}

std::string npy_type_code(DType type) {
  return fmt::format("{}{}{}", size_of(type) == 1 ? '|' : kOwnOrder,
                     kTypes[static_cast<std::size_t>(type)].kind, size_of(type));
}

}  // namespace kiln::cli
