#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

// Errors from these give the cause alone. Callers add the format and the path, with `with_context`.
namespace lacuna::detail {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

/// An open file, or none. It is no FILE, as a forked child that exits would flush or rewind that under its parent.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int number() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// A regular file, read in pieces.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  std::uint64_t size() const { return size_; }
  /// Throws if the file ends first.
  void read(void* destination, std::uint64_t bytes);

 private:
  Descriptor file_;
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
  void write_through(std::string_view bytes);

  std::filesystem::path path_;
  std::filesystem::path folder_;
  std::filesystem::path draft_path_;
  Descriptor file_;
  std::string pending_;  // Small writes, gathered.
};

/// Replaces a file with `contents`, atomically.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace lacuna::detail
