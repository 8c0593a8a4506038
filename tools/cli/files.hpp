#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::cli {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

File open_to_read(const std::string& path);

/// Reads no more than `most_bytes`.
std::string read_text(const std::string& path, std::size_t most_bytes);

/// Files that are replaced together. Each is written beside its destination, and takes its place
/// only in `commit`; without that call, the destinations stay as they were.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  void write(const std::string& path, std::string_view header, std::span<const std::byte> body);
  void commit();

 private:
  struct Draft {
    std::filesystem::path destination;
    std::string path;
  };

  File open_draft(const std::filesystem::path& path);

  std::vector<Draft> drafts_;
};

}  // namespace kiln::cli
