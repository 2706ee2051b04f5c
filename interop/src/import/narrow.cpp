#include "interop/src/import/narrow.hpp"

#include <cmath>
#include <limits>

#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"

namespace lacuna::interop::importing {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// The f64 x with no more digits than the type has. Its range is not heeded.
Var with_digits_of(const Var& x, const NarrowType& type) {
  // Veltkamp's splitting. The product is exact, so it does not matter whether it is fused with the sum.
  const Var shifted = x * std::ldexp(1.0, std::numeric_limits<double>::digits - 1 - type.fraction_bits) + x;
  const double least_step = type.value_of(1);
  const double least_normal = std::ldexp(least_step, type.fraction_bits);
  return where(less(abs(x), least_normal), round(x / least_step) * least_step, shifted - (shifted - x));
}

Var nearest_float(const Var& x, const NarrowType& type, bool saturates) {
  const double top = type.highest();
  const bool stays_finite = saturates || type.specials == Specials::none;
  const double bound = stays_finite ? top : 2 * top;
  Var nearest = with_digits_of(clip(cast(x, DType::f64), -bound, bound), type);
  if (type.specials == Specials::none) nearest = where(is_nan(nearest), 0, nearest);
  if (!stays_finite) {
    const double beyond = type.specials == Specials::ieee ? infinity : not_a_number;
    nearest = where(greater(abs(nearest), top), nearest * beyond, nearest);
  }
  return cast(nearest, type.dtype);
}

}  // namespace

double NarrowType::lowest() const {
  if (is_floating(dtype)) return -highest();
  return is_signed ? -std::ldexp(1.0, bits - 1) : 0;
}

double NarrowType::highest() const {
  if (!is_floating(dtype)) return std::ldexp(1.0, is_signed ? bits - 1 : bits) - 1;
  std::uint32_t code = (1U << (bits - 1)) - 1;
  while (!std::isfinite(value_of(code))) --code;
  return value_of(code);
}

double NarrowType::value_of(std::uint32_t code) const {
  const std::uint32_t sign_bit = 1U << (bits - 1);
  const bool is_negative = is_signed && (code & sign_bit) != 0;
  if (!is_floating(dtype)) return code - (is_negative ? std::ldexp(1.0, bits) : 0);
  const std::uint32_t magnitude = code & (sign_bit - 1);
  const std::uint32_t exponent = magnitude >> fraction_bits;
  const std::uint32_t fraction = magnitude - (exponent << fraction_bits);
  const double sign = is_negative ? -1 : 1;
  if (specials == Specials::ieee && exponent == (sign_bit - 1) >> fraction_bits)
    return fraction == 0 ? sign * infinity : not_a_number;
  if (specials == Specials::nan_on_top && magnitude == sign_bit - 1) return not_a_number;
  if (specials == Specials::nan_for_zero && code == sign_bit) return not_a_number;
  const std::uint32_t digits = exponent == 0 ? fraction : fraction + (1U << fraction_bits);
  return sign * std::ldexp(digits, std::max(static_cast<int>(exponent), 1) - bias - fraction_bits);
}

Var decoded(const Var& codes, const NarrowType& type) {
  std::vector<double> numbers(std::size_t{1} << type.bits);
  for (std::uint32_t code = 0; code < numbers.size(); ++code) numbers[code] = type.value_of(code);
  return take(cast(Tensor::from(numbers, Shape{numbers.size()}), type.dtype), codes);
}

Var narrowed(const Var& x, const NarrowType& type, bool saturates) {
  if (!is_floating(type.dtype)) {
    const auto lowest = static_cast<std::int64_t>(type.lowest());
    return cast(mod(cast(x, DType::i64) - lowest, std::int64_t{1} << type.bits) + lowest, type.dtype);
  }
  if (!is_floating(x.dtype())) return nearest_float(x, type, saturates);
  const Var fixed = detach(x);
  const Var zero_with_slope = where(is_finite(fixed), fixed - x, 0);
  return nearest_float(fixed, type, saturates) - cast(zero_with_slope, type.dtype);
}

}  // namespace lacuna::interop::importing
