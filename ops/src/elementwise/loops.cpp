// The element-wise inner loops for integers, booleans and casts. They are plain C++ that the compiler vectorises
// for each target.
#include "ops/src/elementwise/loops.hpp"

#include <utility>

#include "ops/src/elementwise/integer_formulas.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/elementwise/loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

template <auto Formula, class Signature = decltype(Formula)> struct PlainLoop;

template <auto Formula, class Result, class... Parameters> struct PlainLoop<Formula, Result (*)(Parameters...)> {
  static void over(Stored<Result>* out, std::int64_t count, const Stored<Parameters>*... operands) {
    for (std::int64_t i = 0; i < count; ++i) out[i] = Formula(operands[i]...);
  }
  template <std::size_t... I>
  static void unpack(const std::byte* const* operands, std::byte* out, std::int64_t count, std::index_sequence<I...>) {
    over(reinterpret_cast<Stored<Result>*>(out), count, reinterpret_cast<const Stored<Parameters>*>(operands[I])...);
  }
  static void run(const std::byte* const* operands, std::byte* out, std::int64_t count) {
    unpack(operands, out, count, std::index_sequence_for<Parameters...>());
  }
};

template <auto Formula> constexpr Kernel plain{PlainLoop<Formula>::run};

template <class T> constexpr KernelTable selecting_table() {
  using F = IntegerFormulas<T>;
  KernelTable table;
  table[Function::is_nan] = plain<F::never>;
  table[Function::is_finite] = plain<F::always>;
  table[Function::maximum] = plain<F::maximum>;
  table[Function::minimum] = plain<F::minimum>;
  table[Function::equal] = plain<F::equal>;
  table[Function::not_equal] = plain<F::not_equal>;
  table[Function::where] = plain<F::where>;
  return table;
}

template <class T> constexpr KernelTable integer_table() {
  using F = IntegerFormulas<T>;
  KernelTable table = selecting_table<T>();
  table[Function::abs] = plain<F::abs>;
  table[Function::neg] = plain<F::neg>;
  table[Function::square] = plain<F::square>;
  table[Function::relu] = plain<F::relu>;
  table[Function::floor] = table[Function::ceil] = table[Function::round] = plain<F::same>;
  table[Function::sign] = plain<F::sign>;
  table[Function::add] = plain<F::add>;
  table[Function::sub] = plain<F::sub>;
  table[Function::mul] = table[Function::chain] = plain<F::mul>;
  table[Function::div] = plain<F::div>;
  table[Function::floor_div] = plain<F::floor_div>;
  table[Function::mod] = plain<F::mod>;
  table[Function::fmod] = plain<F::fmod>;
  table[Function::pow] = plain<F::pow>;
  table[Function::less] = plain<F::less>;
  table[Function::less_equal] = plain<F::less_equal>;
  table[Function::greater] = plain<F::greater>;
  table[Function::greater_equal] = plain<F::greater_equal>;
  table[Function::clip] = plain<F::clip>;
  return table;
}

constexpr KernelTable boolean_table() {
  KernelTable table = selecting_table<std::uint8_t>();
  table[Function::logical_not] = plain<IntegerFormulas<std::uint8_t>::is_zero>;
  table[Function::logical_and] = table[Function::minimum];
  table[Function::logical_or] = table[Function::maximum];
  table[Function::logical_xor] = table[Function::not_equal];
  return table;
}

// The floating-point types have their tables in floating_loops.cpp.
template <class T> constexpr KernelTable plain_table() {
  if constexpr (std::is_same_v<T, bool>) {
    return boolean_table();
  } else if constexpr (is_integer(dtype_of<T>)) {
    return integer_table<T>();
  } else {
    return {};
  }
}

template <class From>
constexpr std::array casts_from = detail::for_each_dtype([]<class To>(const detail::DTypeRow<To>&) {
  return plain<detail::convert<To, From>>;
});
constexpr std::array casts =
    detail::for_each_dtype([]<class From>(const detail::DTypeRow<From>&) { return casts_from<Stored<From>>; });
constexpr std::array plain_tables =
    detail::for_each_dtype([]<class T>(const detail::DTypeRow<T>&) { return plain_table<T>(); });

Kernel plain_kernel(Function function, DType dtype, DType result) {
  if (function == Function::cast) return casts[static_cast<int>(dtype)][static_cast<int>(result)];
  return plain_tables[static_cast<int>(dtype)][function];
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(plain_kernel);

Kernel find_kernel(Function function, DType dtype, DType result) {
  if (function >= detail::first_special) return find_special_kernel(function, dtype);
  if (is_floating(dtype) && function != Function::cast) return find_floating_kernel(function, dtype);
  return HWY_DYNAMIC_DISPATCH(plain_kernel)(function, dtype, result);
}

}  // namespace lacuna::kernels
#endif
