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
