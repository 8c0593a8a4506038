#include "tools/cli/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "tools/cli/fail.hpp"

namespace kiln::cli {

namespace fs = std::filesystem;

namespace {

void check(bool succeeded, std::string_view action, std::string_view path) {
  if (!succeeded) fail("cannot {} {}: {}", action, path, std::strerror(errno));
}

}  // namespace

File open_to_read(const std::string& path) {
  File file(std::fopen(path.c_str(), "rb"));
  check(file != nullptr, "read", path);
  return file;
}

std::string read_text(const std::string& path, std::size_t most_bytes) {
  const File file = open_to_read(path);
  std::string text(most_bytes, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  check(std::ferror(file.get()) == 0, "read", path);
  return text;
}

OutputFiles::~OutputFiles() {
  for (const Draft& draft : drafts_) unlink(draft.path.c_str());
}

File OutputFiles::open_draft(const fs::path& path) {
  // Following links first keeps them, and shows when two names are one file.
  const fs::path destination = fs::weakly_canonical(fs::absolute(path));
  for (const Draft& draft : drafts_) {
    if (draft.destination == destination) fail("{} is named for two results", path.string());
  }
  const bool replacing = fs::exists(destination);
  check(!replacing || access(destination.c_str(), W_OK) == 0, "write", path.string());

  const fs::path draft =
      destination.parent_path() / fmt::format(".kiln-{}-{}.part", getpid(), drafts_.size());
  File file(std::fopen(draft.c_str(), "wbx"));
  check(file != nullptr, "write", path.string());
  drafts_.push_back({destination, draft});
  if (replacing) fs::permissions(draft, fs::status(destination).permissions());
  return file;
}

void OutputFiles::write(const std::string& path, std::string_view header,
                        std::span<const std::byte> body) {
  if (path.empty()) fail("the name of an output file is empty");
  // A pipe or a device cannot be replaced, only written to.
  const bool direct = fs::exists(path) && !fs::is_regular_file(path);
  File file = direct ? File(std::fopen(path.c_str(), "wb")) : open_draft(path);
  check(file != nullptr &&
            std::fwrite(header.data(), 1, header.size(), file.get()) == header.size() &&
            std::fwrite(body.data(), 1, body.size(), file.get()) == body.size() &&
            std::fclose(file.release()) == 0,
        "write", path);
}

void OutputFiles::commit() {
  for (const Draft& draft : drafts_) fs::rename(draft.path, draft.destination);
  drafts_.clear();
}

}  // namespace kiln::cli
