#pragma once

#include <fmt/format.h>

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
template <class Context, class Body> decltype(auto) with_context(const Context& context, const Body& body) {
  try {
    return body();
  } catch (const Error&) {
    if constexpr (std::is_invocable_v<Context>) {
      rethrow_about(context());
    } else {
      rethrow_about(context);
    }
  }
}

/// Such as "[2, -1]", with "?" for `any_size`.
std::string list_text(std::span<const std::int64_t> values);

/// Such as "f32[2, 3]".
std::string type_text(const TensorView& tensor);

}  // namespace lacuna::detail
