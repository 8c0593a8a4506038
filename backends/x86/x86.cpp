#include "backends/x86/x86.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "backends/x86/allocate.hpp"
#include "backends/x86/encode.hpp"
#include "backends/x86/listing.hpp"
#include "backends/x86/pages.hpp"
#include "backends/x86/select.hpp"

namespace kiln::x86 {
namespace {

class NativeCode final : public ir::Executable {
 public:
  NativeCode(Image image, std::size_t frame_bytes)
      : pages_(image.bytes), stages_(std::move(image.functions)), frame_bytes_(frame_bytes) {}

  // clang's check of indirect calls reads a signature that generated code does not have.
#ifdef __clang__
  __attribute__((no_sanitize("function", "cfi-icall")))
#endif
  int run(std::size_t stage, const std::int64_t* arguments, std::int64_t first_task,
          std::int64_t end_task, std::byte* scratch) const noexcept override {
    const auto function = reinterpret_cast<ir::StageFunction>(entry(stage));
    return function(arguments, first_task, end_task, scratch);
  }

  [[nodiscard]] std::size_t frame_bytes() const noexcept override { return frame_bytes_; }
  [[nodiscard]] std::size_t footprint_bytes() const noexcept override {
    return sizeof(*this) + pages_.size() + stages_.capacity() * sizeof(Image::Function);
  }

  /// A profile is no reason for a kernel to fail, so errors are ignored.
  void announce_to_perf(std::string_view name) const {
    std::string symbol(name);
    std::ranges::replace_if(symbol, [](unsigned char letter) { return letter < ' '; }, ' ');
    std::string lines;
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      lines +=
          fmt::format("{:x} {:x} {} [stage {}]\n", reinterpret_cast<std::uintptr_t>(entry(stage)),
                      stages_[stage].size, symbol, stage);
    }
    const int file = open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
                          O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (file < 0) return;
    std::ignore = write(file, lines.data(), lines.size());
    close(file);
  }

 private:
  [[nodiscard]] std::byte* entry(std::size_t stage) const {
    return pages_.data() + stages_[stage].offset;
  }

  Pages pages_;
  std::vector<Image::Function> stages_;
  std::size_t frame_bytes_;
};

}  // namespace

std::unique_ptr<ir::Executable> compile(Isa isa, std::span<const ir::Program> programs,
                                        std::string_view perf_name) {
  std::vector<Routine> routines;
  std::size_t frame_bytes = 0;
  for (const ir::Program& program : programs) {
    routines.push_back(allocate(select(isa, program)));
    frame_bytes = std::max(frame_bytes, routines.back().frame_bytes);
  }
  auto code = std::make_unique<NativeCode>(encode(routines), frame_bytes);
  if (!perf_name.empty()) code->announce_to_perf(perf_name);
  return code;
}

std::string assembly(Isa isa, std::span<const ir::Program> programs) {
  std::string text =
      "# Each stage is int f(arguments: rdi, first task: rsi, end task: rdx, scratch: rcx).\n"
      "# Its frame lies below the scratch.\n"
      "  .intel_syntax noprefix\n"
      "  .text\n";
  for (std::size_t stage = 0; stage < programs.size(); ++stage) {
    text += listing(allocate(select(isa, programs[stage])), stage, programs[stage].notes);
  }
  return text;
}

}  // namespace kiln::x86
