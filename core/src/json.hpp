#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "core/src/fail.hpp"

namespace lacuna::detail {

using Json = nlohmann::json;

/// Runs `body`, turning the JSON library's exceptions into Errors about `subject`.
template <class Body> decltype(auto) with_json_errors(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const Json::exception& error) {
    fail("{} is malformed: {}", subject, error.what());
  }
}

/// Our formats are a few levels deep, so this refuses a long run of brackets before it costs memory. The parser's own
/// callback could tell the depth, but makes parsing quadratic in the length of a list.
inline Json parse_shallow_json(std::string_view subject, std::string_view text) {
  constexpr int max_depth = 8;
  std::int64_t depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') quoted = !quoted;
    if (!quoted && (letter == ']' || letter == '}')) --depth;
    if (!quoted && (letter == '[' || letter == '{') && ++depth > max_depth) fail("{} is nested too deeply", subject);
  }
  return Json::parse(text);
}

/// A JSON integer. The library's own conversion would truncate a fraction and wrap a large value.
inline std::int64_t json_integer(const Json& value) {
  const bool too_large = value.is_number_unsigned() && value.get<std::int64_t>() < 0;
  if (!value.is_number_integer() || too_large) {
    fail("expected a 64-bit integer, found {}", value.is_number() ? value.dump() : value.type_name());
  }
  return value.get<std::int64_t>();
}

inline Dims json_integers(const Json& list) {
  if (!list.is_array()) fail("expected a list of integers, found {}", list.type_name());
  Dims values;
  for (const Json& value : list) values.push_back(json_integer(value));
  return values;
}

}  // namespace lacuna::detail
