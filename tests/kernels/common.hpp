#pragma once

// What every test of kernels uses.

#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

#include "tests/support/check.hpp"

namespace kiln::test {

using enum DType;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

using TextPairs = std::vector<std::pair<const char*, const char*>>;

/// Matches a function that throws an `Error` of this kind, with these words in its message.
inline auto throws(Error::Kind kind, const std::string& words = "") {
  return testing::Throws<Error>(testing::AllOf(testing::Property(&Error::kind, kind),
                                               testing::Property(&Error::what, HasSubstr(words))));
}

inline std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int at = 0; at < times; ++at) all += text;
  return all;
}

}  // namespace kiln::test
