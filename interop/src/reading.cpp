#include "interop/src/reading.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/src/files.hpp"

namespace lacuna::interop {
namespace {

void add_within(std::int64_t& total, const Shape& shape, DType dtype, std::int64_t limit, std::string_view name) {
  const std::int64_t bytes = shape.size() * size_of(dtype);
  if (bytes > limit - total) {
    fail("{}{} would bring the file's tensors to {} bytes, over the limit of {}; raise Limits::{}", dtype, shape,
         total + bytes, limit, name);
  }
  total += bytes;
}

}  // namespace

void Budget::charge(const Shape& shape, DType dtype) {
  add_within(bytes_, shape, dtype, limits_.max_bytes, "max_bytes");
}

void Budget::charge_implied(const Shape& shape, DType dtype) {
  add_within(implied_bytes_, shape, dtype, limits_.max_implied_bytes, "max_implied_bytes");
  charge(shape, dtype);
}

void Budget::require_items(std::int64_t count, std::string_view what) const {
  if (count > limits_.max_items) {
    fail("{} {} are over the limit of {}; raise Limits::max_items", count, what, limits_.max_items);
  }
}

void Budget::charge_items(std::int64_t count, std::string_view what) {
  require_items(count, what);
  require_items(items_ += count, what);
}

void require_file_size(const std::filesystem::path& path, const Limits& limits) {
  const std::uint64_t size = detail::InputFile(path).size();
  if (std::cmp_greater(size, limits.max_bytes)) {
    fail("the file's {} bytes are over the limit of {}; raise Limits::max_bytes", size, limits.max_bytes);
  }
}

std::string read_whole_file(const std::filesystem::path& path, const Limits& limits) {
  require_file_size(path, limits);
  return detail::read_file(path);
}

// The format has no signature, but its JSON header follows a length of eight bytes whose last four are zero.
bool looks_like_safetensors(const std::filesystem::path& path) {
  detail::InputFile file(path);
  std::string start(9, '\0');
  file.read(start.data(), std::min<std::uint64_t>(start.size(), file.size()));
  return path.extension() == ".safetensors" || start.ends_with(std::string_view("\0\0\0\0{", 5));
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 60;
  return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

}  // namespace lacuna::interop
