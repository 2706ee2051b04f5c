#pragma once

#include <fmt/format.h>

#include "lacuna/core/tensor.hpp"

namespace lacuna::detail {

/// Formats a value through its `to_string`.
struct ToStringFormatter {
  constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T> auto format(const T& value, fmt::format_context& context) const {
    // Not fmt::format_to, which in fmt 9 compiles all of fmt's formatting again in each file that calls it.
    auto out = context.out();
    for (const char letter : to_string(value)) *out++ = letter;
    return out;
  }
};

}  // namespace lacuna::detail

template <> struct fmt::formatter<lacuna::DType> : lacuna::detail::ToStringFormatter {};
template <> struct fmt::formatter<lacuna::Shape> : lacuna::detail::ToStringFormatter {};
template <> struct fmt::formatter<lacuna::Tensor> : lacuna::detail::ToStringFormatter {};
template <> struct fmt::formatter<lacuna::TensorView> : lacuna::detail::ToStringFormatter {};
template <> struct fmt::formatter<lacuna::TensorRef> : lacuna::detail::ToStringFormatter {};
