#include "lacuna/core/dtype.hpp"

#include <array>

#include "core/src/dispatch.hpp"

namespace lacuna {

std::string_view to_string(DType dtype) {
  constexpr std::array<std::string_view, detail::dtype_count> names{"f32", "f64", "i32", "i64", "u8", "bool"};
  return names.at(static_cast<std::size_t>(dtype));
}

template <Element T> T Scalar::as() const {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(real_);
  } else {
    const std::int64_t whole = floating_ ? detail::convert<std::int64_t>(real_) : integer_;
    const auto value = static_cast<T>(whole);
    // This catches fractions, NaN, unsigned values that wrapped on the way in, and 2^63, which saturated.
    const bool exact = static_cast<double>(whole) == real_ && !(floating_ && real_ == 0x1p63);
    if (!exact || static_cast<std::int64_t>(value) != whole) {
      detail::fail("{} cannot hold the scalar {}; use cast", dtype_of<T>, real_);
    }
    return value;
  }
}

template float Scalar::as<float>() const;
template double Scalar::as<double>() const;
template std::int32_t Scalar::as<std::int32_t>() const;
template std::int64_t Scalar::as<std::int64_t>() const;
template std::uint8_t Scalar::as<std::uint8_t>() const;
template bool Scalar::as<bool>() const;

}  // namespace lacuna
