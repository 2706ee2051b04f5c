#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace lacuna {

/// The type of a tensor's elements. A boolean is one byte, 0 or 1.
enum class DType : std::uint8_t { f32, f64, i32, i64, u8, boolean };

/// A C++ type that tensors hold.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int32_t> ||
    std::same_as<T, std::int64_t> || std::same_as<T, std::uint8_t> || std::same_as<T, bool>;

/// A whole number of any width, but not a bool.
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// The dtype whose elements are `T`.
template <Element T>
inline constexpr DType dtype_of = std::same_as<T, float>          ? DType::f32
                                  : std::same_as<T, double>       ? DType::f64
                                  : std::same_as<T, std::int32_t> ? DType::i32
                                  : std::same_as<T, std::int64_t> ? DType::i64
                                  : std::same_as<T, std::uint8_t> ? DType::u8
                                                                  : DType::boolean;

/// The bytes in one element.
constexpr int size_of(DType dtype) {
  if (dtype == DType::f32 || dtype == DType::i32) return 4;
  return dtype == DType::f64 || dtype == DType::i64 ? 8 : 1;
}

constexpr bool is_floating(DType dtype) { return dtype == DType::f32 || dtype == DType::f64; }
constexpr bool is_integer(DType dtype) { return !is_floating(dtype) && dtype != DType::boolean; }

/// "f32", "f64", "i32", "i64", "u8" or "bool".
std::string_view to_string(DType dtype);

/// A C++ number that has no dtype yet. An integer keeps all of its 64 bits.
class Scalar {
 public:
  template <std::floating_point T> Scalar(T value) : real_(static_cast<double>(value)), floating_(true) {}
  template <std::integral T>
  Scalar(T value) : real_(static_cast<double>(value)), integer_(static_cast<std::int64_t>(value)) {}

  /// Whether it was written as a floating-point number, even a whole one.
  bool is_floating() const { return floating_; }

  /// The value as a `T`. Throws if `T` is an integer type or bool and cannot hold it exactly.
  template <Element T> T as() const;

 private:
  double real_;
  std::int64_t integer_ = 0;
  bool floating_ = false;
};

}  // namespace lacuna
