#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace lacuna {

/// The type of a tensor's elements. A boolean is one byte, 0 or 1.
enum class DType : std::uint8_t { f32, f64, i32, i64, u8, boolean };

namespace detail {

enum class DTypeKind : std::uint8_t { floating, integer, boolean };

struct DTypeTraits {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  int size;
  // As in std::numeric_limits, for the floating kind.
  double epsilon;
  double least_normal;
  int max_exponent;
};

template <class T> struct DTypeRow : DTypeTraits {
  using Type = T;
  using Limits = std::numeric_limits<T>;

  constexpr DTypeRow(DType row_dtype, std::string_view row_name, DTypeKind row_kind)
      : DTypeTraits{row_dtype,
                    row_name,
                    row_kind,
                    sizeof(T),
                    static_cast<double>(Limits::epsilon()),
                    static_cast<double>(Limits::min()),
                    Limits::max_exponent} {}
};

/// The table of dtypes, in the order of `DType`. Each file format has a table of its own codes for them.
inline constexpr std::tuple dtype_rows{
    DTypeRow<float>(DType::f32, "f32", DTypeKind::floating),
    DTypeRow<double>(DType::f64, "f64", DTypeKind::floating),
    DTypeRow<std::int32_t>(DType::i32, "i32", DTypeKind::integer),
    DTypeRow<std::int64_t>(DType::i64, "i64", DTypeKind::integer),
    DTypeRow<std::uint8_t>(DType::u8, "u8", DTypeKind::integer),
    DTypeRow<bool>(DType::boolean, "bool", DTypeKind::boolean),
};

/// An array of what `make` gives for each row.
template <class Make> constexpr auto for_each_dtype(const Make& make) {
  return std::apply([&](const auto&... row) { return std::array{make(row)...}; }, dtype_rows);
}

inline constexpr std::array dtype_traits = for_each_dtype([](const DTypeTraits& row) { return row; });

constexpr const DTypeTraits& traits_of(DType dtype) { return dtype_traits[static_cast<std::size_t>(dtype)]; }

template <class T, class Rows = std::remove_const_t<decltype(dtype_rows)>> inline constexpr bool has_dtype_row = false;
template <class T, class... Types>
inline constexpr bool has_dtype_row<T, std::tuple<DTypeRow<Types>...>> = (std::same_as<T, Types> || ...);

}  // namespace detail

/// A C++ type that tensors hold: float, double, std::int32_t, std::int64_t, std::uint8_t or bool.
template <class T>
concept Element = detail::has_dtype_row<T>;

/// A whole number of any width, but not a bool.
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// The dtype whose elements are `T`.
template <Element T> inline constexpr DType dtype_of = std::get<detail::DTypeRow<T>>(detail::dtype_rows).dtype;

/// The bytes in one element.
constexpr int size_of(DType dtype) { return detail::traits_of(dtype).size; }

/// Whether it is f32 or f64.
constexpr bool is_floating(DType dtype) { return detail::traits_of(dtype).kind == detail::DTypeKind::floating; }
/// Whether it is i32, i64 or u8.
constexpr bool is_integer(DType dtype) { return detail::traits_of(dtype).kind == detail::DTypeKind::integer; }

/// "f32", "f64", "i32", "i64", "u8" or "bool".
std::string_view to_string(DType dtype);

/// A C++ number that has no dtype yet. An integer keeps all of its 64 bits.
class Scalar {
 public:
  /// From any C++ number, implicitly.
  template <std::floating_point T> Scalar(T value) : real_(static_cast<double>(value)), floating_(true) {}
  template <std::integral T>
  Scalar(T value) : real_(static_cast<double>(value)), integer_(static_cast<std::int64_t>(value)) {}

  /// Whether it was written as a floating-point number, even a whole one.
  bool is_floating() const { return floating_; }

  /// The value as a `T`. Throws if `T` is an integer type or bool and cannot hold it exactly.
  template <Element T> T as() const {
    if constexpr (lacuna::is_floating(dtype_of<T>)) {
      return static_cast<T>(real_);
    } else {
      return static_cast<T>(whole_in(dtype_of<T>));
    }
  }

 private:
  std::int64_t whole_in(DType dtype) const;

  double real_;
  std::int64_t integer_ = 0;
  bool floating_ = false;
};

}  // namespace lacuna
