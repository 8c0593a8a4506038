#pragma once

#include <kiln/kiln.h>

#include <cstddef>
#include <cstring>
#include <kiln/view.hpp>
#include <optional>
#include <span>

// From the C interface's structs to their C++ forms.
namespace kiln::detail {

/// A struct from a caller who was compiled against any release: fields that theirs lacks are 0.
template <class Struct>
Struct read_struct(const void* theirs, std::size_t size) noexcept {
  Struct ours{};
  if (size >= sizeof(Struct)) {  // Apart, so that the usual copy has a constant size.
    std::memcpy(&ours, theirs, sizeof(Struct));
  } else {
    std::memcpy(&ours, theirs, size);
  }
  return ours;
}

DLDataType to_dlpack(DType type) noexcept;

/// A call's arguments, converted on the stack.
class CArguments {
 public:
  /// It allocates nothing and throws nothing. If there is a `problem`, the list is empty.
  CArguments(const kiln_argument* arguments, std::size_t count) noexcept;

  struct Problem {
    std::optional<Error::Kind> kind = std::nullopt;  ///< Nothing if all is well.
    const char* what = "";  ///< What is wrong with an argument, as a predicate.
    std::size_t argument = 0;
  };
  [[nodiscard]] const Problem& problem() const noexcept { return problem_; }
  [[nodiscard]] std::span<const Argument> list() const noexcept { return {items_, size_}; }

 private:
  static constexpr std::size_t kCapacity = 256;

  Problem problem_;
  std::size_t size_ = 0;
  union {  // Leaves the items that are not used unconstructed.
    Argument items_[kCapacity];
  };
};

}  // namespace kiln::detail
