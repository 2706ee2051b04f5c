// Apart from `arange`, which every program links.
#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna {

Var linspace(const Operand& start, const Operand& stop, const Integers& count, DType dtype) {
  return detail::with_context("linspace", [&] {
    detail::require_floating(dtype);
    const auto widen = [](const Operand& end) {
      const Var value = end.as(DType::f64);
      if (value.rank() != 0) detail::fail("the ends must be scalars, not {}", detail::describe(value));
      return cast(value, DType::f64);
    };
    const Var first = widen(start);
    const Var last = widen(stop);
    const Var size = detail::entry_of(detail::require_count(count, "the count"), 0);
    const Var positions = broadcast_to(arange(size, DType::f64), count);
    const Var steps = cast(maximum(size - 1, 1), DType::f64);
    // In halves, since the distance between two finite ends can overflow.
    const Var inner = 2 * (first / 2 + positions * ((last / 2 - first / 2) / steps));
    return cast(where(equal(positions, 0), first, where(equal(positions, steps), last, inner)), dtype);
  });
}

Var linspace(const Operand& start, const Operand& stop, const Integers& count) {
  const DType first = start.as(DType::f32).dtype();
  const DType last = stop.as(DType::f32).dtype();
  if (!start.is_number() && !stop.is_number() && first != last) {
    detail::fail("linspace: the ends are {} and {}; give a dtype", first, last);
  }
  return linspace(start, stop, count, first == DType::f64 || last == DType::f64 ? DType::f64 : DType::f32);
}

}  // namespace lacuna
