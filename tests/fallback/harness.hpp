#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "fallback/fallback.hpp"
#include "ir/program/program.hpp"

namespace kiln::fallback::test {

inline std::int64_t address_of(const void* data) { return reinterpret_cast<std::int64_t>(data); }

/// Runs a program that needs no scratch, on a frame full of rubbish.
inline int interpret(const ir::Program& program, const std::vector<std::int64_t>& arguments) {
  struct alignas(64) Line {
    std::array<std::byte, 64> bytes;
  };
  const auto executable = compile({&program, 1});
  Line rubbish{};
  rubbish.bytes.fill(std::byte{0xA5});
  std::vector<Line> frame(executable->frame_bytes() / sizeof(Line), rubbish);
  return executable->run(0, arguments.data(), 0, 1,
                         reinterpret_cast<std::byte*>(frame.data() + frame.size()));
}

}  // namespace kiln::fallback::test
