#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace kiln::ir {

/// What the compiler throws. The public API turns it into a `kiln::Error` of the same kind.
class Error : public std::runtime_error {
 public:
  /// Every kind but `internal` is something that the user can mend.
  enum class Kind : std::uint8_t { syntax, type, value, index, limit, target, memory, internal };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

[[noreturn]] inline void internal_error(const char* what) {
  throw Error(Error::Kind::internal, std::string("internal error, please report it: ") + what);
}

/// Checks one of the compiler's own invariants, in every build.
inline void ensure(bool holds, const char* otherwise) {
  if (!holds) internal_error(otherwise);
}

}  // namespace kiln::ir
