// Vector math that is right for every input, infinities and NaN included. Highway includes this once per target.
#if defined(LACUNA_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_MATH_INL
#undef LACUNA_MATH_INL
#else
#define LACUNA_MATH_INL
#endif

#include "ops/src/simd/vectors-inl.hpp"

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE::math {

template <class V> inline constexpr bool is_f32 = sizeof(Lane<V>) == 4;

/// The C library's `function`, a lane at a time.
template <class V> HWY_INLINE V each_lane(V x, double (*function)(double)) {
  Lane<V> values[lanes<Lane<V>>];
  store(x, values);
  for (Lane<V>& value : values) value = static_cast<Lane<V>>(function(value));
  return load(values);
}

/// Coefficients are in order of rising power.
template <class V, std::size_t N> HWY_INLINE V polynomial(V x, const std::array<double, N>& coefficients) {
  V sum = splat<V>(coefficients[N - 1]);
#pragma GCC unroll 16
  for (std::size_t i = 2; i <= N; ++i) sum = hn::MulAdd(sum, x, splat<V>(coefficients[N - i]));
  return sum;
}

// Highway's Max and Min may drop a NaN. These keep one from either side.
template <class V> HWY_INLINE V maximum(V a, V b) { return hn::IfThenElse(hn::Or(a > b, hn::IsNaN(a)), a, b); }
template <class V> HWY_INLINE V minimum(V a, V b) { return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(a)), a, b); }

// On x86 they give their second operand if either is NaN, which is all that a bound needs.
inline constexpr bool extremes_keep_second = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2;
template <class V> HWY_INLINE V at_least(V x, double low) {
  if constexpr (extremes_keep_second) return hn::Max(splat<V>(low), x);
  return hn::IfThenElse(x < splat<V>(low), splat<V>(low), x);
}
template <class V> HWY_INLINE V at_most(V x, double high) {
  if constexpr (extremes_keep_second) return hn::Min(splat<V>(high), x);
  return hn::IfThenElse(x > splat<V>(high), splat<V>(high), x);
}

/// The product in which zero wins over infinity and NaN.
template <class V> HWY_INLINE V chain(V a, V b) {
  return hn::IfThenZeroElse(hn::Or(a == splat<V>(0), b == splat<V>(0)), a * b);
}

// e^x as 2^power * (1 + fraction).
template <class V> struct Exponential {
  using Signed = hn::RebindToSigned<hn::DFromV<V>>;
  static constexpr int mantissa_bits = std::numeric_limits<Lane<V>>::digits - 1;

  // Every other one of 1/2!, 1/3!, ..., until the first left out is under half an ulp for |r| <= ln(2) / 2.
  template <int First>
  static constexpr auto taylor = [] {
    std::array<double, is_f32<V> ? 3 : 6> terms{First == 0 ? 1.0 / 2 : 1.0 / 6};
    for (int i = 1; i < std::ssize(terms); ++i) terms[i] = terms[i - 1] / ((2 * i + First + 1) * (2 * i + First + 2));
    return terms;
  }();

  HWY_INLINE explicit Exponential(V x) {
    // Adding this rounds to a whole number, and leaves that number in the low bits.
    const V shifter = splat<V>(1.5 * (std::int64_t{1} << mantissa_bits));
    const V shifted = hn::MulAdd(x, splat<V>(std::numbers::log2e), shifter);
    const V whole = shifted - shifter;
    // ln(2) in two parts, the first so short that its product with `whole` is exact.
    const V coarse = hn::NegMulAdd(whole, splat<V>(is_f32<V> ? 0x1.62ep-1 : 0x1.62e42fee0p-1), x);
    const V r = hn::NegMulAdd(whole, splat<V>(is_f32<V> ? 3.1946184945309415e-5 : 1.9082149292705877e-10), coarse);
    power = hn::BitCast(Signed(), shifted) - hn::BitCast(Signed(), shifter);
    // Even and odd terms apart, which halves the chain of latency.
    const V square = r * r;
    fraction = hn::MulAdd(square, hn::MulAdd(r, polynomial(square, taylor<1>), polynomial(square, taylor<0>)), r);
  }

  static HWY_INLINE V two_to(hn::Vec<Signed> exponent, int offset = 0) {
    const auto bias = hn::Set(Signed(), std::numeric_limits<Lane<V>>::max_exponent - 1 + offset);
    return hn::BitCast(hn::DFromV<V>(), hn::ShiftLeft<mantissa_bits>(exponent + bias));
  }

  hn::Vec<Signed> power;
  V fraction;
};

template <class V> inline constexpr double exp_overflow = is_f32<V> ? 89 : 710;

template <class V> HWY_INLINE V exp(V x) {
  // Most arguments need no bounds and one step, which saves f64 a quarter. The bits are the same either way, so no lane
  // depends on its neighbours.
  if (!is_f32<V> && hn::AllTrue(hn::DFromV<V>(), hn::Abs(x) < splat<V>(600))) {
    const Exponential<V> e(x);
    const V scale = e.two_to(e.power);
    return hn::MulAdd(e.fraction, scale, scale);
  }
  const Exponential<V> e(at_most(at_least(x, is_f32<V> ? -104 : -746), exp_overflow<V>));
  // In two steps, since 2^power alone may be out of range where the result is not.
  const auto half = hn::ShiftRight<1>(e.power);
  const V first = e.two_to(half);
  return hn::MulAdd(e.fraction, first, first) * e.two_to(e.power - half);
}

/// For x from -40 to `exp_overflow`.
template <class V> HWY_INLINE V expm1_in_range(V x) {
  const Exponential<V> e(x);
  const V half_scale = e.two_to(e.power, -1);
  const V half = hn::MulAdd(half_scale, e.fraction, half_scale - splat<V>(0.5));
  return half + half;
}

template <class V> HWY_INLINE V expm1(V x) { return expm1_in_range(at_most(at_least(x, -40), exp_overflow<V>)); }

template <class V> HWY_INLINE V log(V x) {
  const V ordinary = hn::IfThenElse(hn::IsFinite(x), hn::Log(hn::DFromV<V>(), x), x);
  const V at_zero = hn::IfThenElse(x == splat<V>(0), splat<V>(-infinity), ordinary);
  return hn::IfThenElse(x < splat<V>(0), hn::NaN(hn::DFromV<V>()), at_zero);
}

template <class V> HWY_INLINE V log1p(V x) {
  const V sum = x + splat<V>(1);
  const V lost_to_rounding = (x - (sum - splat<V>(1))) / sum;
  return log(sum) + hn::IfThenElseZero(hn::IsFinite(lost_to_rounding), lost_to_rounding);
}

/// For x from 0 to 1, as twice the inverse hyperbolic tangent of a small ratio. Above sqrt(2) - 1, it is that of half.
template <class V> HWY_INLINE V log1p_of_fraction(V x) {
  // 2/3, 2/5, ..., until the first left out is under half an ulp for a ratio of 0.172.
  constexpr auto series = [] {
    std::array<double, is_f32<V> ? 4 : 9> terms{};
    for (int i = 0; i < std::ssize(terms); ++i) terms[i] = 2.0 / (2 * i + 3);
    return terms;
  }();
  const V halved = hn::IfThenElseZero(x > splat<V>(std::numbers::sqrt2 - 1), splat<V>(1));
  const V twice_ratio = (x - halved) / hn::MulAdd(x + halved, splat<V>(0.5), splat<V>(1));
  const V ratio = splat<V>(0.5) * twice_ratio;
  const V square = ratio * ratio;
  return hn::MulAdd(halved, splat<V>(std::numbers::ln2),
                    hn::MulAdd(ratio * square, polynomial(square, series), twice_ratio));
}

template <class V> HWY_INLINE V tanh(V x) {
  const V magnitude = at_most(hn::Abs(x), 20);
  const V grown = expm1_in_range(magnitude + magnitude);
  return hn::CopySign(grown / (grown + splat<V>(2)), x);
}

template <class V> HWY_INLINE V sigmoid(V x) {
  // Scaled up and back, so that a subnormal result needs no second power of two.
  constexpr int headroom = 60;
  const Exponential<V> e(at_least(hn::Or(x, splat<V>(-0.0)), is_f32<V> ? -104 : -746));
  const V scale = e.two_to(e.power, headroom);
  const V small = hn::MulAdd(e.fraction, scale, scale) * splat<V>(1.0 / (std::int64_t{1} << headroom));
  return hn::IfThenElse(x < splat<V>(0), small, splat<V>(1)) / (splat<V>(1) + small);
}

template <class V> HWY_INLINE V relu(V x) { return at_least(x, 0); }

// Highway's argument reduction holds only so far. Each lane's result depends on that lane alone.
template <class V, class Formula> HWY_INLINE V periodic(V x, const Formula& formula, double (*far_out)(double)) {
  const auto in_range = hn::Abs(x) < splat<V>(39000);
  const V near_zero = formula(hn::DFromV<V>(), hn::IfThenElseZero(in_range, x));
  return hn::AllTrue(hn::DFromV<V>(), in_range) ? near_zero
                                                : hn::IfThenElse(in_range, near_zero, each_lane(x, far_out));
}

template <class V> HWY_INLINE V sin(V x) { return periodic(x, hn::Sin<hn::DFromV<V>, V>, std::sin); }
template <class V> HWY_INLINE V cos(V x) { return periodic(x, hn::Cos<hn::DFromV<V>, V>, std::cos); }

// The Chebyshev interpolant of erf(x) / x as a function of x^2, for |x| <= 1.
template <class V> HWY_INLINE V erf_near_zero(V x) {
  constexpr std::array terms{1.128379166,    -3.761262667e-1, 1.128359472e-1, -2.685421201e-2,
                             5.189087424e-3, -8.016864293e-4, 7.875875083e-5};
  return x * polynomial(x * x, terms);
}

// The Chebyshev interpolant of erfc(x) * exp(x^2) / u as a function of u = 2 / (2 + x), for x from 1 to 10.5.
template <class V> HWY_INLINE V erfc_far_out(V x) {
  constexpr std::array terms{2.820973704e-1, 2.820606177e-1, 2.467884479e-1,  1.795616957e-1,
                             5.898886401e-2, 8.547563955e-2, -2.286956104e-1, 9.430970103e-2};
  const V u = splat<V>(2) / (splat<V>(2) + x);
  return exp(hn::Neg(x * x)) * (u * polynomial(u, terms));
}

template <class V> HWY_INLINE V erf(V x) {
  if constexpr (is_f32<V>) {
    const V far_out = hn::CopySign(splat<V>(1) - erfc_far_out(hn::Abs(x)), x);
    return hn::IfThenElse(hn::Abs(x) < splat<V>(1), erf_near_zero(x), far_out);
  } else {
    return each_lane(x, std::erf);
  }
}

/// The standard normal distribution function, which keeps its digits in the lower tail.
template <class V> HWY_INLINE V normal_cdf(V x) {
  const V z = x * splat<V>(-1 / std::numbers::sqrt2);
  if constexpr (is_f32<V>) {
    const V tail = erfc_far_out(hn::Abs(z));
    const V far_out = hn::IfThenElse(z < splat<V>(0), splat<V>(2) - tail, tail);
    return splat<V>(0.5) * hn::IfThenElse(hn::Abs(z) < splat<V>(1), splat<V>(1) - erf_near_zero(z), far_out);
  } else {
    return splat<V>(0.5) * each_lane(z, std::erfc);
  }
}

}  // namespace lacuna::kernels::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
