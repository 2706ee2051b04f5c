// The element-wise inner loops for f32 and f64.
#include <utility>

#include "core/src/dispatch.hpp"
#include "ops/src/elementwise/loops.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/elementwise/floating_loops.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

template <class T> struct Formulas {
  using V = Vec<T>;
  using M = Mask<T>;
  static constexpr Tag<T> d{};

  static HWY_INLINE V constant(double value) { return splat<V>(value); }

  static HWY_INLINE V same(V x) { return x; }
  static HWY_INLINE V abs(V x) { return hn::Abs(x); }
  static HWY_INLINE V neg(V x) { return hn::Neg(x); }
  static HWY_INLINE V square(V x) { return x * x; }
  static HWY_INLINE V sqrt(V x) { return hn::Sqrt(x); }
  static HWY_INLINE V rsqrt(V x) { return constant(1) / hn::Sqrt(x); }
  static HWY_INLINE V reciprocal(V x) { return constant(1) / x; }
  static HWY_INLINE V tan(V x) { return math::each_lane(x, std::tan); }
  static HWY_INLINE V asin(V x) { return hn::Asin(d, x); }
  static HWY_INLINE V acos(V x) { return hn::Acos(d, x); }
  static HWY_INLINE V atan(V x) { return hn::Atan(d, x); }
  static HWY_INLINE V softplus(V x) { return math::relu(x) + math::log1p_of_fraction(math::exp(hn::Neg(hn::Abs(x)))); }
  static HWY_INLINE V silu(V x) { return math::chain(x, math::sigmoid(x)); }
  static HWY_INLINE V gelu(V x) { return math::chain(x, math::normal_cdf(x)); }
  static HWY_INLINE V gelu_gate(V x) {
    return math::sigmoid(x * hn::MulAdd(x * x, constant(gelu_tanh_cubic), constant(gelu_tanh_linear)));
  }
  static HWY_INLINE V gelu_tanh(V x) { return math::chain(x, gelu_gate(x)); }
  static HWY_INLINE V elu(V x) { return hn::IfThenElse(x > constant(0), x, math::expm1(x)); }
  // Highway's portable rounding goes through integers, and is off next to a half and for large values.
  static constexpr bool rounds_natively = HWY_TARGET != HWY_SCALAR;
  static HWY_INLINE V floor(V x) { return rounds_natively ? hn::Floor(x) : math::each_lane(x, std::floor); }
  static HWY_INLINE V ceil(V x) { return rounds_natively ? hn::Ceil(x) : math::each_lane(x, std::ceil); }
  static HWY_INLINE V round(V x) { return rounds_natively ? hn::Round(x) : math::each_lane(x, std::nearbyint); }
  static HWY_INLINE V sign(V x) { return hn::IfThenElse(hn::Abs(x) > constant(0), hn::CopySign(constant(1), x), x); }
  static HWY_INLINE M is_nan(V x) { return hn::IsNaN(x); }
  static HWY_INLINE M is_finite(V x) { return hn::IsFinite(x); }

  static HWY_INLINE V add(V a, V b) { return a + b; }
  static HWY_INLINE V sub(V a, V b) { return a - b; }
  static HWY_INLINE V mul(V a, V b) { return a * b; }
  static HWY_INLINE V div(V a, V b) { return a / b; }
  static HWY_INLINE M equal(V a, V b) { return a == b; }
  static HWY_INLINE M not_equal(V a, V b) { return hn::Not(a == b); }
  static HWY_INLINE M less(V a, V b) { return a < b; }
  static HWY_INLINE M less_equal(V a, V b) { return a <= b; }
  static HWY_INLINE M greater(V a, V b) { return a > b; }
  static HWY_INLINE M greater_equal(V a, V b) { return a >= b; }
  static HWY_INLINE V clip(V x, V low, V high) { return math::minimum(math::maximum(x, low), high); }
  static HWY_INLINE V where(M condition, V a, V b) { return hn::IfThenElse(condition, a, b); }

  static HWY_INLINE V mul_then_add(V a, V b, V c) { return a * b + c; }
  static HWY_INLINE V chain_then_add(V a, V b, V c) { return math::chain(a, b) + c; }

  static HWY_INLINE V square_gradient(V g, V x) { return math::chain(g, x + x); }
  static HWY_INLINE V tanh_gradient(V g, V y) { return math::chain(g, hn::NegMulAdd(y, y, constant(1))); }
  static HWY_INLINE V sigmoid_gradient(V g, V y) { return math::chain(g, y * (constant(1) - y)); }
  static HWY_INLINE V relu_gradient(V g, V y) { return hn::IfThenElseZero(y > constant(0), g); }
  static HWY_INLINE V gelu_gradient(V g, V x) {
    const V density = constant(normal_density_at_zero) * math::exp(constant(-0.5) * x * x);
    return math::chain(g, math::normal_cdf(x) + math::chain(x, density));
  }
  static HWY_INLINE V gelu_tanh_gradient(V g, V x) {
    const V gate = gelu_gate(x);
    const V slope = hn::MulAdd(x * x, constant(3 * gelu_tanh_cubic), constant(gelu_tanh_linear));
    return math::chain(g, gate + math::chain(x * slope, gate * (constant(1) - gate)));
  }
};

// Runs a formula over arrays. A mask among its parameters, or as its result, is an array of booleans.
template <class T, auto Formula, class Signature = decltype(Formula)> struct VectorLoop;

template <class T, auto Formula, class Result, class... Parameters>
struct VectorLoop<T, Formula, Result (*)(Parameters...)> {
  using Operands = std::array<const std::byte*, sizeof...(Parameters)>;
  static constexpr std::index_sequence_for<Parameters...> each{};

  template <class Parameter>
  static HWY_INLINE Parameter read(const std::byte* operand, std::int64_t at, std::int64_t count) {
    if constexpr (std::is_same_v<Parameter, Mask<T>>) {
      return load_mask<T>(reinterpret_cast<const bool*>(operand) + at, count);
    } else {
      return load(reinterpret_cast<const T*>(operand) + at, count);
    }
  }

  template <std::size_t... I>
  static HWY_INLINE Result compute(const Operands& operands, std::int64_t at, std::int64_t count,
                                   std::index_sequence<I...>) {
    return Formula(read<Parameters>(operands[I], at, count)...);
  }

  static HWY_INLINE void step(const Operands& operands, std::byte* out, std::int64_t at, std::int64_t count) {
    const Result result = compute(operands, at, count, each);
    if constexpr (std::is_same_v<Result, Mask<T>>) {
      store_mask<T>(result, reinterpret_cast<bool*>(out) + at, count);
    } else {
      store(result, reinterpret_cast<T*>(out) + at, count);
    }
  }

  static void run(const std::byte* const* addresses, std::byte* out, std::int64_t count) {
    // A local copy, which the stores below cannot be taken to change.
    Operands operands;
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = addresses[i];
    std::int64_t at = 0;
#pragma GCC unroll 2
    for (; at + lanes<T> <= count; at += lanes<T>) step(operands, out, at, lanes<T>);
    if (at < count) step(operands, out, at, count - at);
  }

  // Gives the one sum of the results. The formula makes zero of zeros, which is what a short load reads past the end.
  static void sum(const std::byte* const* addresses, std::byte* out, std::int64_t count) {
    // Four accumulators cover the latency of an addition. Each takes 32 terms at most, which bounds its rounding error.
    constexpr std::int64_t strip = 4 * lanes<T>;
    Operands operands;
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = addresses[i];
    Vec<T> total = hn::Zero(Tag<T>());
    std::int64_t at = 0;
    while (at + strip <= count) {
      Vec<T> parts[4] = {hn::Zero(Tag<T>()), hn::Zero(Tag<T>()), hn::Zero(Tag<T>()), hn::Zero(Tag<T>())};
      for (const std::int64_t end = std::min(count, at + 32 * strip); at + strip <= end; at += strip) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) parts[i] = parts[i] + compute(operands, at + i * lanes<T>, lanes<T>, each);
      }
      total = total + ((parts[0] + parts[1]) + (parts[2] + parts[3]));
    }
    for (; at < count; at += lanes<T>) total = total + compute(operands, at, count - at, each);
    *reinterpret_cast<T*>(out) = sum_of_lanes(total);
  }
};

template <class T, T (*Formula)(T, T)>
void library_loop(const std::byte* const* operands, std::byte* out, std::int64_t count) {
  const auto* a = reinterpret_cast<const T*>(operands[0]);
  const auto* b = reinterpret_cast<const T*>(operands[1]);
  for (std::int64_t i = 0; i < count; ++i) reinterpret_cast<T*>(out)[i] = Formula(a[i], b[i]);
}

template <class T> T floored_mod(T a, T b) {
  const T remainder = std::fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// From the exact remainder, since a / b may round up to a whole number that the true quotient falls short of.
template <class T> T floored_div(T a, T b) {
  const T remainder = std::fmod(a, b);
  if (std::isnan(remainder)) return a / b;
  return std::nearbyint((a - remainder) / b) - (remainder != 0 && (remainder < 0) != (b < 0) ? 1 : 0);
}

template <class T, auto Formula> constexpr Kernel cheap{VectorLoop<T, Formula>::run, 1};
template <class T, auto Formula> constexpr Kernel costly{VectorLoop<T, Formula>::run, 4};
template <class T, auto Formula> constexpr Loop summing = VectorLoop<T, Formula>::sum;
template <class T, T (*Formula)(T, T)> constexpr Kernel from_library{library_loop<T, Formula>, 100};

template <class T> constexpr KernelTable make_table() {
  using F = Formulas<T>;
  using V = Vec<T>;
  KernelTable table;
  table[Function::abs] = cheap<T, F::abs>;
  table[Function::neg] = cheap<T, F::neg>;
  table[Function::square] = cheap<T, F::square>;
  table[Function::sqrt] = cheap<T, F::sqrt>;
  table[Function::rsqrt] = costly<T, F::rsqrt>;
  table[Function::reciprocal] = cheap<T, F::reciprocal>;
  table[Function::exp] = costly<T, math::exp<V>>;
  table[Function::expm1] = costly<T, math::expm1<V>>;
  table[Function::log] = costly<T, math::log<V>>;
  table[Function::log1p] = costly<T, math::log1p<V>>;
  table[Function::sin] = costly<T, math::sin<V>>;
  table[Function::cos] = costly<T, math::cos<V>>;
  table[Function::tan] = costly<T, F::tan>;
  table[Function::asin] = costly<T, F::asin>;
  table[Function::acos] = costly<T, F::acos>;
  table[Function::atan] = costly<T, F::atan>;
  table[Function::tanh] = costly<T, math::tanh<V>>;
  table[Function::erf] = costly<T, math::erf<V>>;
  table[Function::sigmoid] = costly<T, math::sigmoid<V>>;
  table[Function::relu] = cheap<T, math::relu<V>>;
  table[Function::softplus] = costly<T, F::softplus>;
  table[Function::silu] = costly<T, F::silu>;
  table[Function::gelu] = costly<T, F::gelu>;
  table[Function::gelu_tanh] = costly<T, F::gelu_tanh>;
  table[Function::elu] = costly<T, F::elu>;
  table[Function::floor] = cheap<T, F::floor>;
  table[Function::ceil] = cheap<T, F::ceil>;
  table[Function::round] = cheap<T, F::round>;
  table[Function::sign] = cheap<T, F::sign>;
  table[Function::is_nan] = cheap<T, F::is_nan>;
  table[Function::is_finite] = cheap<T, F::is_finite>;
  table[Function::add] = cheap<T, F::add>;
  table[Function::sub] = cheap<T, F::sub>;
  table[Function::mul] = cheap<T, F::mul>;
  table[Function::div] = cheap<T, F::div>;
  table[Function::floor_div] = from_library<T, floored_div<T>>;
  table[Function::mod] = from_library<T, floored_mod<T>>;
  table[Function::fmod] = from_library<T, std::fmod>;
  table[Function::pow] = from_library<T, std::pow>;
  table[Function::atan2] = from_library<T, std::atan2>;
  table[Function::maximum] = cheap<T, math::maximum<V>>;
  table[Function::minimum] = cheap<T, math::minimum<V>>;
  table[Function::chain] = cheap<T, math::chain<V>>;
  table[Function::equal] = cheap<T, F::equal>;
  table[Function::not_equal] = cheap<T, F::not_equal>;
  table[Function::less] = cheap<T, F::less>;
  table[Function::less_equal] = cheap<T, F::less_equal>;
  table[Function::greater] = cheap<T, F::greater>;
  table[Function::greater_equal] = cheap<T, F::greater_equal>;
  table[Function::square_gradient] = cheap<T, F::square_gradient>;
  table[Function::tanh_gradient] = cheap<T, F::tanh_gradient>;
  table[Function::sigmoid_gradient] = cheap<T, F::sigmoid_gradient>;
  table[Function::relu_gradient] = cheap<T, F::relu_gradient>;
  table[Function::gelu_gradient] = costly<T, F::gelu_gradient>;
  table[Function::gelu_tanh_gradient] = costly<T, F::gelu_tanh_gradient>;
  table[Function::clip] = cheap<T, F::clip>;
  table[Function::where] = cheap<T, F::where>;
  return table;
}

template <class T> constexpr KernelTable floating_table = make_table<T>();

Kernel floating_kernel(Function function, DType dtype) {
  return detail::dispatch<is_floating>(dtype, [&]<class T>() { return floating_table<T>[function]; });
}

Loop product_sum_loop(Function product, DType dtype) {
  return detail::dispatch<is_floating>(dtype, [&]<class T>() {
    using F = Formulas<T>;
    return (product == Function::mul ? cheap<T, F::mul_then_add> : cheap<T, F::chain_then_add>).loop;
  });
}

Loop summing_loop(std::optional<Function> product, DType dtype) {
  return detail::dispatch<is_floating>(dtype, [&]<class T>() -> Loop {
    using F = Formulas<T>;
    if (!product) return summing<T, F::same>;
    if (product == Function::mul) return summing<T, F::mul>;
    return product == Function::chain ? summing<T, math::chain<Vec<T>>> : nullptr;
  });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(floating_kernel);
HWY_EXPORT(product_sum_loop);
HWY_EXPORT(summing_loop);

Loop find_summing_loop(std::optional<Function> product, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(summing_loop)(product, dtype);
}

Loop find_product_sum_loop(Function product, DType dtype) {
  if (!is_floating(dtype) || (product != Function::mul && product != Function::chain)) return nullptr;
  return HWY_DYNAMIC_DISPATCH(product_sum_loop)(product, dtype);
}

Kernel find_floating_kernel(Function function, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(floating_kernel)(function, dtype);
}

}  // namespace lacuna::kernels
#endif
