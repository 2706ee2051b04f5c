#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

// Errors from these give the cause alone. Callers add the format and the path, with `with_context`.
namespace lacuna::detail {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

/// A regular file, read in pieces.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  std::uint64_t size() const { return size_; }
  /// Throws if the file ends first.
  void read(void* destination, std::uint64_t bytes);

 private:
  std::unique_ptr<std::FILE, CloseFile> file_;
  std::uint64_t size_ = 0;
};

/// The whole of a regular file.
std::string read_file(const std::filesystem::path& path);

/// A file that appears at its path whole or not at all. Until `commit`, an older file there is untouched.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* source, std::uint64_t bytes);
  void write(std::string_view text) { write(text.data(), text.size()); }
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_path_;
  std::unique_ptr<std::FILE, CloseFile> file_;
};

/// Replaces a file with `contents`, atomically.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace lacuna::detail
