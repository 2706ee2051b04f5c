// The inner loops of the special functions. They work in f64, an element at a time, and round once to f32.
#include <cmath>

#include "ops/src/elementwise/loops.hpp"
#include "ops/src/elementwise/special_formulas.hpp"

namespace lacuna::kernels {
namespace {

using Unary = double (*)(double);
using Binary = double (*)(double, double);

// Not inlined, so that all the functions share four loops.
template <class T>
[[gnu::noinline]] void run(const std::byte* const* operands, std::byte* out, std::int64_t count, Unary formula) {
  const auto* x = reinterpret_cast<const T*>(operands[0]);
  for (std::int64_t i = 0; i < count; ++i) reinterpret_cast<T*>(out)[i] = static_cast<T>(formula(x[i]));
}

template <class T>
[[gnu::noinline]] void run(const std::byte* const* operands, std::byte* out, std::int64_t count, Binary formula) {
  const auto* a = reinterpret_cast<const T*>(operands[0]);
  const auto* b = reinterpret_cast<const T*>(operands[1]);
  for (std::int64_t i = 0; i < count; ++i) reinterpret_cast<T*>(out)[i] = static_cast<T>(formula(a[i], b[i]));
}

template <class T, auto Formula> void loop(const std::byte* const* operands, std::byte* out, std::int64_t count) {
  run<T>(operands, out, count, Formula);
}

template <class T, Unary Formula> constexpr Loop of_one = loop<T, Formula>;
template <class T, Binary Formula> constexpr Loop of_two = loop<T, Formula>;

template <class T> Loop special_loop(Function function) {
  switch (function) {
    case Function::sinh:
      return of_one<T, std::sinh>;
    case Function::cosh:
      return of_one<T, std::cosh>;
    case Function::asinh:
      return of_one<T, std::asinh>;
    case Function::acosh:
      return of_one<T, std::acosh>;
    case Function::atanh:
      return of_one<T, std::atanh>;
    case Function::erfc:
      return of_one<T, std::erfc>;
    case Function::gaussian:
      return of_one<T, special::gaussian>;
    case Function::erfinv:
      return of_one<T, special::erfinv>;
    case Function::lgamma:
      return of_one<T, special::lgamma>;
    case Function::polygamma:
      return of_two<T, special::polygamma>;
    case Function::log_ndtr:
      return of_two<T, special::log_ndtr>;
    case Function::sinc:
      return of_two<T, special::sinc>;
    case Function::xlogy:
      return of_two<T, special::xlogy>;
    case Function::logaddexp:
      return of_two<T, special::logaddexp>;
    case Function::logaddexp_slope:
      return of_two<T, special::logaddexp_slope>;
    case Function::hypot:
      return of_two<T, std::hypot>;
    case Function::hypot_slope:
      return of_two<T, special::hypot_slope>;
    default:
      return nullptr;
  }
}

}  // namespace

Kernel find_special_kernel(Function function, DType dtype) {
  if (!is_floating(dtype)) return {};
  return {detail::dispatch_floating(dtype, [&]<class T>() { return special_loop<T>(function); }), 100};
}

}  // namespace lacuna::kernels
