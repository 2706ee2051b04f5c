#include "lacuna/autodiff/rotary.hpp"

#include <cmath>

#include "autodiff/src/ops/masks.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna {
namespace {

template <class X> X turn_pairs(const X& x, const Var& positions, const RotaryOptions& options) {
  const std::int64_t width = x.rank() > 0 ? x.shape().dims().back() : any_size;
  if (!is_floating(x.dtype()) || width == any_size || width % 2 != 0)
    detail::fail("needs floats [..., time, width] of a fixed and even width, not {}{}", x.dtype(), x.shape());
  if (!(options.base > 0) || std::isinf(options.base)) detail::fail("the base must be positive, not {}", options.base);
  const std::int64_t pairs = width / 2;
  // In f64, since an f32 angle has lost three digits by the ten thousandth position.
  const Var rates = exp(arange(pairs, DType::f64) * (-2 * std::log(options.base) / static_cast<double>(width)));
  const Var angles = unsqueeze(cast(positions, DType::f64), -1) * rates;
  const Var cosine = cast(cos(angles), x.dtype());
  const Var sine = cast(sin(angles), x.dtype());

  const X first = x(ellipsis, options.interleaved ? Slice{0, width, 2} : Slice{0, pairs});
  const X second = x(ellipsis, options.interleaved ? Slice{1, width, 2} : Slice{pairs, width});
  const std::vector<X> turned{first * cosine - second * sine, first * sine + second * cosine};
  return options.interleaved ? flatten(stack(turned, -1), -2) : concat(turned, -1);
}

}  // namespace

Var rotary_embedding(const Var& x, const Var& positions, RotaryOptions options) {
  return detail::with_context("rotary_embedding", [&] { return turn_pairs(x, positions, options); });
}

Masked rotary_embedding(const Masked& x, const Var& positions, RotaryOptions options) {
  return detail::with_context("rotary_embedding", [&] { return turn_pairs(x, positions, options); });
}

}  // namespace lacuna
