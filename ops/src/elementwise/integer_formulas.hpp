#pragma once

#include <algorithm>

#include "core/src/dispatch.hpp"

namespace lacuna::kernels {

/// The type in which loops handle a `T`. GCC does not vectorise loops over bool.
template <class T> using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// The element-wise functions on integers and booleans. Overflow wraps.
template <class T> struct IntegerFormulas {
  static std::uint64_t bits(T x) { return static_cast<std::uint64_t>(x); }
  static bool is_negative(T x) { return static_cast<std::int64_t>(x) < 0; }
  // The lowest value over -1 overflows, which the processor traps.
  static bool is_minus_one(T divisor) {
    if (divisor == 0) detail::fail("integer division by zero");
    return static_cast<std::int64_t>(divisor) == -1;
  }
  static bool rounds_up(T remainder, T divisor) {
    return remainder != 0 && is_negative(remainder) != is_negative(divisor);
  }

  static T same(T x) { return x; }
  static T neg(T x) { return static_cast<T>(0 - bits(x)); }
  static T abs(T x) { return is_negative(x) ? neg(x) : x; }
  static T square(T x) { return mul(x, x); }
  static T relu(T x) { return is_negative(x) ? 0 : x; }
  static T sign(T x) { return static_cast<T>((x > 0) - is_negative(x)); }
  static bool never(T) { return false; }
  static bool always(T) { return true; }

  static T add(T a, T b) { return static_cast<T>(bits(a) + bits(b)); }
  static T sub(T a, T b) { return static_cast<T>(bits(a) - bits(b)); }
  static T mul(T a, T b) { return static_cast<T>(bits(a) * bits(b)); }
  static T div(T a, T b) { return is_minus_one(b) ? neg(a) : a / b; }
  static T fmod(T a, T b) { return is_minus_one(b) ? 0 : a % b; }
  static T floor_div(T a, T b) { return div(a, b) - rounds_up(fmod(a, b), b); }
  static T mod(T a, T b) { return rounds_up(fmod(a, b), b) ? fmod(a, b) + b : fmod(a, b); }
  static T pow(T base, T exponent) {
    if (is_negative(exponent)) detail::fail("an integer cannot be raised to the negative power {}; use cast", exponent);
    T power = 1;
    for (; exponent != 0; exponent >>= 1, base = square(base)) power = (exponent & 1) != 0 ? mul(power, base) : power;
    return power;
  }
  static T maximum(T a, T b) { return std::max(a, b); }
  static T minimum(T a, T b) { return std::min(a, b); }
  static T clip(T x, T low, T high) { return minimum(maximum(x, low), high); }
  static T where(bool condition, T a, T b) { return condition ? a : b; }

  static bool equal(T a, T b) { return a == b; }
  static bool not_equal(T a, T b) { return a != b; }
  static bool less(T a, T b) { return a < b; }
  static bool less_equal(T a, T b) { return a <= b; }
  static bool greater(T a, T b) { return a > b; }
  static bool greater_equal(T a, T b) { return a >= b; }
  static bool is_zero(T x) { return x == 0; }
};

}  // namespace lacuna::kernels
