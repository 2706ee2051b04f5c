// Values that are made from sizes alone.
#include "autodiff/src/ops/creation.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna {
namespace detail {

constexpr Op shape_of_op{
    .name = "shape_of",
    .traits = Traits::reads_shapes_only,
    .infer =
        [](const Call& call, Specs& results) {
          results.push_back({DType::i64, {call[0].rank()}});
        },
    .kernel = [](const Call& call,
                 Outputs out) { std::ranges::copy(call[0].shape().dims(), out[0]->data<std::int64_t>()); },
};

namespace {

constexpr Op iota_op{
    .name = "iota",
    .inputs = {0},
    .attributes = defaults<Iota>,
    .infer =
        [](const Call& call, Specs& results) {
          results.push_back({DType::i64, {one_number_in(call.attributes.as<Iota>().count)}});
        },
    .kernel =
        [](const Call&, Outputs out) {
          auto* numbers = out[0]->data<std::int64_t>();
          std::iota(numbers, numbers + out[0]->size(), std::int64_t{0});
        },
};

template <class T> [[noreturn]] void fail_as_too_long(T start, T stop, T step) {
  fail("from {} to {} in steps of {} is too many numbers", start, stop, step);
}

std::int64_t size_of_range(double start, double stop, double step) {
  if (!std::isfinite(stop - start) || !std::isfinite(step)) {
    fail("the distance from {} to {} and the step {} must be finite", start, stop, step);
  }
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const double size = std::max(std::ceil((stop - start) / step), 1.0);
  if (size >= 0x1p63) fail_as_too_long(start, stop, step);
  return static_cast<std::int64_t>(size);
}

std::int64_t size_of_range(std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step > 0 ? stop <= start : stop >= start) return 0;
  // Only an unsigned number holds every distance.
  const auto gap = [](std::int64_t a, std::int64_t b) {
    return static_cast<std::uint64_t>(std::max(a, b)) - static_cast<std::uint64_t>(std::min(a, b));
  };
  const std::uint64_t last = (gap(start, stop) - 1) / gap(step, 0);
  if (last >= std::numeric_limits<std::int64_t>::max()) fail_as_too_long(start, stop, step);
  return static_cast<std::int64_t>(last) + 1;
}

template <class T> std::int64_t size_of_range(const Call& call) {
  if (*call[2].data<T>() == 0) fail("the step cannot be 0");
  return size_of_range(*call[0].data<T>(), *call[1].data<T>(), *call[2].data<T>());
}

// (start, stop, step). It is an op so that a Graph checks bounds that come at run time.
constexpr Op range_size_op{
    .name = "range_size",
    .inputs = {3},
    .infer =
        [](const Call& call, Specs& results) {
          const DType dtype = is_floating(call[0].dtype()) ? DType::f64 : DType::i64;
          for (const TensorView* input : call.inputs) {
            if (input->dtype() != dtype || input->rank() != 0) fail("needs three scalars of i64 or of f64");
          }
          results.push_back({DType::i64, {}});
        },
    .kernel =
        [](const Call& call, Outputs out) {
          *out[0]->data<std::int64_t>() =
              is_floating(call[0].dtype()) ? size_of_range<double>(call) : size_of_range<std::int64_t>(call);
        },
    .composed = [](std::span<const Var> inputs, const Attributes&) -> VarList {
      const Var distance = inputs[1] - inputs[0];
      const Var& step = inputs[2];
      return {maximum(is_floating(step.dtype()) ? cast(ceil(distance / step), DType::i64) : -floor_div(-distance, step),
                      0)};
    },
};

[[noreturn]] void fail_as_bound(DType dtype, const Var& bound) {
  fail("needs scalars of {}, not {}", dtype, describe(bound));
}

DType dtype_of_range(std::initializer_list<const Operand*> operands) {
  bool floating = false;
  for (const Operand* operand : operands) {
    if (!operand->is_number()) return operand->as(DType::f64).dtype();
    floating = floating || operand->is_floating_number();
  }
  return floating ? DType::f32 : DType::i64;
}

Var range_in(DType dtype, const Operand& start, const Operand& stop, const Operand& step) {
  // Counted in the wider type, so that numbers such as 0.1 are not rounded first.
  const DType wide = is_floating(dtype) ? DType::f64 : DType::i64;
  const auto widen = [&](const Operand& operand) {
    const Var value = operand.as(wide);
    if (value.rank() != 0 || (is_floating(value.dtype()) && !is_floating(dtype))) fail_as_bound(dtype, value);
    return cast(value, wide);
  };
  const Var first = widen(start);
  const Var stride = widen(step);
  if (!is_symbolic(stride) && stride.item() == 0) fail("the step cannot be 0");
  const Var size = apply(range_size_op, {first, widen(stop), stride});
  // The results lie between the bounds, so the dtype holds them if it can hold those.
  for (const Operand* bound : {&start, &stop}) static_cast<void>(bound->as(dtype));
  return cast(first + stride * cast(apply(iota_op, {}, Iota{size}), wide), dtype);
}

}  // namespace

OpList creation_ops() { return {&shape_of_op, &iota_op, &range_size_op}; }

}  // namespace detail

Var shape_of(const Var& x) { return detail::apply(detail::shape_of_op, {x}); }
Var shape_of(const Masked& x) { return shape_of(detail::raw_values(x)); }

Var extent(const Var& x, int axis) {
  const int position = detail::with_context([&] { return detail::describe_call("extent", {x}); },
                                            [&] { return detail::resolve_axis(axis, x.rank()); });
  const std::int64_t size = x.shape().dims()[position];
  return size == any_size ? shape_of(x)(position) : Var(Tensor::full({}, size, DType::i64));
}

Var extent(const Masked& x, int axis) { return extent(detail::raw_values(x), axis); }

Var full(const Integers& shape, Scalar value, DType dtype) {
  return detail::with_context("full", [&] { return broadcast_to(Tensor::full({}, value, dtype), shape); });
}

Var full_like(const Var& x, Scalar value) { return full(detail::sizes_of(x), value, x.dtype()); }
Var full_like(const Masked& x, Scalar value) { return full_like(detail::raw_values(x), value); }

Var arange(const Operand& start, const Operand& stop, const Operand& step) {
  return detail::with_context("arange", [&] {
    const DType dtype = detail::dtype_of_range({&start, &stop, &step});
    for (const Operand* operand : {&start, &stop, &step}) {
      if (operand->is_number()) continue;
      if (const Var value = operand->as(dtype); value.dtype() != dtype) detail::fail_as_bound(dtype, value);
    }
    return detail::range_in(dtype, start, stop, step);
  });
}

Var arange(const Operand& start, const Operand& stop, const Operand& step, DType dtype) {
  return detail::with_context("arange", [&] { return detail::range_in(dtype, start, stop, step); });
}

}  // namespace lacuna
