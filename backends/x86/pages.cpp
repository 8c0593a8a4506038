#include "backends/x86/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "ir/error.hpp"

namespace kiln::x86 {
namespace {

constexpr std::size_t kPageSize = 4096;

// Both of these return 0 or an errno.

int map_and_protect(std::span<const std::uint8_t> bytes, std::size_t size, void*& start) {
  start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
               -1, 0);
  if (start == MAP_FAILED) return errno;
  std::memcpy(start, bytes.data(), bytes.size());
  if (mprotect(start, size, PROT_READ | PROT_EXEC) == 0) return 0;
  const int error = errno;
  munmap(start, size);
  return error;
}

/// Under PR_SET_MDWE no mapping may become executable, but one of a file may start so.
int map_from_file(std::span<const std::uint8_t> bytes, std::size_t size, void*& start) {
  const int file = memfd_create("kiln", MFD_CLOEXEC);
  if (file < 0) return errno;
  int error = 0;
  while (error == 0 && !bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes = bytes.subspan(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  if (error == 0) {
    start = mmap(nullptr, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    if (start == MAP_FAILED) error = errno;
  }
  close(file);
  return error;
}

}  // namespace

Pages::Pages(std::span<const std::uint8_t> bytes)
    : size_((bytes.size() + kPageSize - 1) / kPageSize * kPageSize) {
  if (bytes.empty()) return;
  int error = map_and_protect(bytes, size_, start_);
  if (error != 0 && error != ENOMEM) error = map_from_file(bytes, size_, start_);
  if (error == 0) return;
  const bool is_shortage = error == ENOMEM || error == EMFILE || error == ENFILE || error == ENOSPC;
  throw ir::Error(is_shortage ? ir::Error::Kind::memory : ir::Error::Kind::target,
                  "cannot map executable memory: " + std::generic_category().message(error));
}

Pages::~Pages() {
  if (start_ != nullptr) munmap(start_, size_);
}

}  // namespace kiln::x86
