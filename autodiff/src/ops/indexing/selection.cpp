#include "autodiff/src/ops/indexing/indexed_region.hpp"
#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/table.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "ops/src/gather/nonzero.hpp"

// From conditions to positions, and from positions to conditions.
namespace lacuna {
namespace detail {
namespace {

constexpr Op nonzero_op{
    .name = "nonzero",
    .traits = Traits::shape_depends_on_data,
    .infer =
        [](const Call& call, Specs& specs) {
          if (call[0].dtype() != DType::boolean) fail("needs bool, not {}", call[0].dtype());
          specs.push_back({DType::i64, {call.has_elements ? kernels::count_true(call[0]) : any_size, call[0].rank()}});
        },
    .kernel = [](const Call& call, Outputs out) { kernels::locate_true(call[0], *out[0]); },
};

// The condition in the shape of x.
Var condition_for(const Var& x, const Var& condition) {
  if (condition.dtype() != DType::boolean) fail("the condition must be bool, not {}", condition.dtype());
  require_broadcast(condition.shape(), x.shape());
  return broadcast_to(condition, sizes_of(x));
}

template <class X> X select_where(const X& x, const Var& condition) {
  return with_context("masked_select", [&] {
    return gather_nd(reshape(x, -1), nonzero(reshape(condition_for(values_of(x), condition), -1)));
  });
}

template <class X> X fill_where(const X& x, const Var& condition, const Operand& value) {
  return with_context("masked_fill", [&] {
    const Var chosen = fitted_to(condition, values_of(x));
    return where(chosen, fitted_to(value.as(x.dtype()), values_of(x)), x);
  });
}

Var one_hot_rows(const Var& indices, const Var& valid, const Integers& classes, DType dtype) {
  return with_context("one_hot", [&] {
    Var rows = zeros(joined(sizes_of(indices), require_count(classes, "the number of classes")), dtype);
    const Var column = unsqueeze(indices, -1);
    return IndexedRegion{{IndexForm::elements, -1}, column, valid}.write(std::move(rows), ones({}, dtype),
                                                                         Combine::replace);
  });
}

// The mask of x, for a result that has one more axis at the end.
Var mask_over_rows(const Masked& x) { return has_mask(x) ? unsqueeze(small_mask(x), -1) : Var(); }

// Keeps the entries of x for which `keeps(the number of their diagonal, diagonal)`.
template <class X> X triangle(const X& x, Function keeps, const Integers& diagonal) {
  if (x.rank() < 2) fail("needs at least two axes, but the shape is {}", x.shape());
  const Var diagonals = arange(extent(x, -1)) - unsqueeze(arange(extent(x, -2)), -1);
  return where(map(keeps, diagonals, entry_of(require_one(diagonal, "the diagonal"), 0)), x, 0);
}

template <class X> X lower_triangle(const X& x, const Integers& diagonal) {
  return with_context("tril", [&] { return triangle(x, Function::less_equal, diagonal); });
}

template <class X> X upper_triangle(const X& x, const Integers& diagonal) {
  return with_context("triu", [&] { return triangle(x, Function::greater_equal, diagonal); });
}

}  // namespace

OpList selection_ops() { return {&nonzero_op}; }

}  // namespace detail

Var nonzero(const Var& x) { return detail::apply(detail::nonzero_op, {cast(x, DType::boolean)}); }
Var nonzero(const Masked& x) { return nonzero(x.zero_filled()); }

Var masked_select(const Var& x, const Var& condition) { return detail::select_where(x, condition); }
Masked masked_select(const Masked& x, const Var& condition) { return detail::select_where(x, condition); }

Var masked_fill(const Var& x, const Var& condition, const Operand& value) {
  return detail::fill_where(x, condition, value);
}
Masked masked_fill(const Masked& x, const Var& condition, const Operand& value) {
  return detail::fill_where(x, condition, value);
}

Var one_hot(const Var& indices, const Integers& classes, DType dtype) {
  return detail::one_hot_rows(indices, {}, classes, dtype);
}
Masked one_hot(const Masked& indices, const Integers& classes, DType dtype) {
  const Var valid = detail::mask_over_rows(indices);
  return detail::MaskedAccess::make(detail::one_hot_rows(detail::raw_values(indices), valid, classes, dtype), valid);
}

Var sequence_mask(const Var& lengths, const Integers& steps) {
  return detail::with_context("sequence_mask", [&] {
    if (!is_integer(lengths.dtype())) detail::fail("lengths must be integers, not {}; use cast", lengths.dtype());
    const Var positions = arange(detail::entry_of(detail::require_count(steps, "the number of steps"), 0));
    return less(positions, unsqueeze(cast(lengths, DType::i64), -1));
  });
}
Masked sequence_mask(const Masked& lengths, const Integers& steps) {
  return detail::MaskedAccess::make(sequence_mask(detail::raw_values(lengths), steps), detail::mask_over_rows(lengths));
}

Var tril(const Var& x, const Integers& diagonal) { return detail::lower_triangle(x, diagonal); }
Masked tril(const Masked& x, const Integers& diagonal) { return detail::lower_triangle(x, diagonal); }
Var triu(const Var& x, const Integers& diagonal) { return detail::upper_triangle(x, diagonal); }
Masked triu(const Masked& x, const Integers& diagonal) { return detail::upper_triangle(x, diagonal); }

}  // namespace lacuna
