#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/src/fail.hpp"
#include "lacuna/interop/limits.hpp"

// What every reader shares.
namespace lacuna::interop {

using detail::fail;

/// Runs `body`, and puts such words as "loading a.csv" in front of any Error that it throws.
template <class Body>
decltype(auto) with_path(std::string_view action, const std::filesystem::path& path, const Body& body) {
  return detail::with_context([&] { return fmt::format("{} {}", action, path.string()); }, body);
}

/// Holds one file to the Limits. A reader charges each tensor before it allocates it.
class Budget {
 public:
  explicit Budget(const Limits& limits) : limits_(limits) {}

  void charge(const Shape& shape, DType dtype);
  /// For elements that the file describes without storing them.
  void charge_implied(const Shape& shape, DType dtype);
  /// `what` is a plural, such as "columns".
  void require_items(std::int64_t count, std::string_view what) const;
  /// The same, for things that are found a few at a time.
  void charge_items(std::int64_t count, std::string_view what);

 private:
  Limits limits_;
  std::int64_t bytes_ = 0;
  std::int64_t implied_bytes_ = 0;
  std::int64_t items_ = 0;
};

/// Throws unless it is a regular file of at most `limits.max_bytes`.
void require_file_size(const std::filesystem::path& path, const Limits& limits);

/// The whole of a regular file of at most `limits.max_bytes`.
std::string read_whole_file(const std::filesystem::path& path, const Limits& limits);

/// By its name or its first bytes.
bool looks_like_safetensors(const std::filesystem::path& path);

/// Text from a file as a message shows it: in quotes, with control characters escaped, and cut short if it is long.
std::string quote(std::string_view text);

}  // namespace lacuna::interop
