#include "core/src/fail.hpp"

namespace lacuna::detail {

void throw_error(const std::string& message) { throw Error(message); }

void rethrow_about(std::string_view subject) {
  try {
    throw;
  } catch (Error& error) {
    // Assigning to the base changes the message and keeps the type.
    error = Error(fmt::format("{}: {}", subject, error.what()));
    throw;
  }
}

std::string list_text(std::span<const std::int64_t> values) {
  std::string text = "[";
  for (const std::int64_t value : values) {
    if (text.size() > 1) text += ", ";
    text += value == any_size ? "?" : std::to_string(value);
  }
  return text + "]";
}

std::string type_text(const TensorView& tensor) { return fmt::format("{}{}", tensor.dtype(), tensor.shape()); }

}  // namespace lacuna::detail
