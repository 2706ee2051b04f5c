#pragma once

#include <fmt/format.h>

#include <new>
#include <span>
#include <string>

#include "lacuna/core/error.hpp"
#include "lacuna/core/format.hpp"

namespace lacuna::detail {

/// Out of line, to keep the many instances of `fail` small.
[[noreturn]] void throw_error(const std::string& message);

/// Throws an Error with a formatted message.
template <class... Arguments>
[[noreturn, gnu::cold]] void fail(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  throw_error(fmt::format(format, arguments...));
}

/// Throws the Error that is being handled again, as the same type, with `subject` and a colon in front.
[[noreturn]] void rethrow_about(std::string_view subject);

/// Runs `body`, and puts `context`, or the result of calling it, in front of the message of any Error that it throws.
/// Running out of memory becomes such an Error.
template <class Context, class Body> decltype(auto) with_context(const Context& context, const Body& body) {
  const auto subject = [&]() -> std::string {
    if constexpr (std::is_invocable_v<Context>) {
      return std::string(context());
    } else {
      return std::string(context);
    }
  };
  try {
    return body();
  } catch (const Error&) {
    rethrow_about(subject());
  } catch (const std::bad_alloc&) {
    throw_error(subject() + ": out of memory");
  }
}

/// Such as "[2, -1]", with "?" for `any_size`.
std::string list_text(std::span<const std::int64_t> values);

/// Such as "f32[2, 3]".
std::string type_text(const TensorView& tensor);

}  // namespace lacuna::detail
