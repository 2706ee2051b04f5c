#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "core/src/fail.hpp"

namespace lacuna::detail {

/// A JSON value. The JSON library reads the text and quotes strings, but its own tree is not used: the destructor
/// allocates, so it ends the process when it runs because memory has run out.
class Json {
 public:
  using List = std::vector<Json>;
  using Members = std::map<std::string, Json, std::less<>>;

  /// What a wrong text, or a value of another type than was asked for, throws. See `with_json_errors`.
  struct Malformed : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  Json() = default;
  template <class T>
  requires std::is_arithmetic_v<T> Json(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      value_ = value;
    } else if constexpr (std::is_floating_point_v<T>) {
      value_ = double{value};
    } else if (std::cmp_less(value, 0)) {
      value_ = static_cast<std::int64_t>(value);
    } else {
      value_ = static_cast<std::uint64_t>(value);
    }
  }
  Json(std::string text) : value_(std::move(text)) {}
  Json(std::string_view text) : value_(std::string(text)) {}
  Json(const char* text) : value_(std::string(text)) {}
  /// An object.
  Json(std::initializer_list<Members::value_type> members) : value_(Members(members)) {}

  static Json object();
  static Json array();
  template <class Range> static Json array(const Range& values) {
    Json list = array();
    for (const auto& value : values) list.push_back(value);
    return list;
  }

  bool is_null() const { return std::holds_alternative<std::monostate>(value_); }
  bool is_object() const { return std::holds_alternative<Members>(value_); }
  bool contains(std::string_view key) const { return is_object() && members().contains(key); }

  bool boolean() const;
  std::int64_t integer() const;
  std::uint64_t unsigned_integer() const;
  const std::string& text() const;
  const List& list() const;
  const Members& members() const;
  const Json& at(std::string_view key) const;

  /// The member, which is added if it is absent. Null first becomes an object.
  Json& operator[](std::string key);
  /// Gives the new element.
  Json& push_back(Json element);

  /// On one line, with the keys in order.
  std::string dump() const;

 private:
  template <class T> const T& as(std::string_view wanted) const;
  void append_to(std::string& out) const;

  // Only a negative number is held as signed.
  std::variant<std::monostate, bool, std::int64_t, std::uint64_t, double, std::string, List, Members> value_;
};

/// Runs `body`, turning `Json::Malformed` into an Error about `subject`.
template <class Body> decltype(auto) with_json_errors(std::string_view subject, const Body& body) {
  try {
    return body();
  } catch (const Json::Malformed& error) {
    fail("{} is malformed: {}", subject, error.what());
  }
}

/// Refuses a text that is deeper than our formats are, since a tree is destroyed by recursion.
Json parse_shallow_json(std::string_view subject, std::string_view text);

}  // namespace lacuna::detail
