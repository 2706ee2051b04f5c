#pragma once

#include <functional>

#include "autodiff/src/ir/attributes.hpp"
#include "core/src/json.hpp"

// The members of an op's attributes in a file. A body is given by its position in the file's list of them.
namespace lacuna::detail {

/// With null for `any_size`.
Json numbers_json(const Dims& numbers);
Dims numbers_of(const Json& list);

/// An enum with a `to_string`, whose values run from 0 to `last`.
template <class Enum> Enum enum_of(const Json& name, Enum last) {
  for (int value = 0; value <= static_cast<int>(last); ++value) {
    if (to_string(static_cast<Enum>(value)) == name.text()) return static_cast<Enum>(value);
  }
  fail("\"{}\" is no dtype or kind of cell", name.text());
}

/// The member is not Code.
Json member_json(const Field& field, const std::function<std::int64_t(const GraphData&)>& position_of);
void set_member(const Field& field, const Json& value, const std::function<Body(std::int64_t)>& body_at);

/// A member as format 1 held it, which was always a list of integers, in the present form.
Json migrated_from_format_1(const Field& field, const Json& list);

}  // namespace lacuna::detail
