// Diagonals, and products of vectors, in other ops.
#include "lacuna/autodiff/matrices.hpp"

#include "autodiff/src/ops/integer_lists.hpp"
#include "core/src/fail.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna {
namespace detail {
namespace {

void require_vectors(const Shape& shape) {
  if (shape.rank() < 1) fail("needs vectors, not a scalar");
}

// Booleans [rows, columns].
Var on_diagonal(const Var& rows, const Var& columns, int offset) {
  return equal(arange(columns), unsqueeze(arange(rows) + offset, -1));
}

// The row and the column at which a diagonal starts.
std::pair<std::int64_t, std::int64_t> start_of_diagonal(std::int64_t offset) {
  return {std::max<std::int64_t>(-offset, 0), std::max<std::int64_t>(offset, 0)};
}

template <class X> X diagonal_matrices(const X& x, int offset) {
  return composite("diag", x, [&] {
    require_vectors(x.shape());
    const auto [row, column] = start_of_diagonal(offset);
    const Operand zero = x.dtype() == DType::boolean ? Operand(false) : Operand(0);
    X by_column = x;
    if (offset != 0) by_column = pad(x, {{column, row}}, zero);
    const Var order = extent(by_column, -1);
    return where(on_diagonal(order, order, offset), unsqueeze(by_column, -2), Var(Tensor::zeros({}, x.dtype())));
  });
}

template <class X> X diagonal_entries(const X& x, int offset) {
  return composite("diagonal", x, [&] {
    if (x.rank() < 2) fail("needs matrices, not the shape {}", x.shape());
    const auto [row, column] = start_of_diagonal(offset);
    const Var columns = extent(x, -1);
    const Var steps = arange(minimum(extent(x, -2) - row, columns - column));
    return take(flatten(x, -2, -1), (steps + row) * columns + steps + column, -1);
  });
}

template <class X> X diagonal_sum(const X& x, int offset) {
  return composite("trace", x, [&] { return sum(diagonal_entries(x, offset), -1); });
}

template <class X> X all_products(const X& a, const X& b) {
  return composite("outer", a, b, [&] {
    for (const X* x : {&a, &b}) require_vectors(x->shape());
    return unsqueeze(a, -1) * unsqueeze(b, -2);
  });
}

template <class X> std::vector<X> components(const X& x) {
  if (x.rank() < 1 || (x.shape().dims().back() != 3 && x.shape().dims().back() != any_size)) {
    fail("needs vectors of 3 along the last axis, not the shape {}", x.shape());
  }
  return split(x, {1, 1, 1}, -1);
}

template <class X> X perpendicular(const X& a, const X& b) {
  return composite("cross", a, b, [&] {
    const std::vector<X> p = components(a);
    const std::vector<X> q = components(b);
    return concat(std::vector{p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]}, -1);
  });
}

}  // namespace

Var outer_product(const Var& a, const Var& b) { return all_products(a, b); }
Masked outer_product(const Masked& a, const Masked& b) { return all_products(a, b); }
Var cross_product(const Var& a, const Var& b) { return perpendicular(a, b); }
Masked cross_product(const Masked& a, const Masked& b) { return perpendicular(a, b); }

}  // namespace detail

Var diag(const Var& x, int offset) { return detail::diagonal_matrices(x, offset); }
Masked diag(const Masked& x, int offset) { return detail::diagonal_matrices(x, offset); }
Var diagonal(const Var& x, int offset) { return detail::diagonal_entries(x, offset); }
Masked diagonal(const Masked& x, int offset) { return detail::diagonal_entries(x, offset); }
Var trace(const Var& x, int offset) { return detail::diagonal_sum(x, offset); }
Masked trace(const Masked& x, int offset) { return detail::diagonal_sum(x, offset); }

Var eye(const Integers& rows, const Integers& columns, DType dtype) {
  return detail::with_context("eye", [&] {
    const Var height = detail::entry_of(detail::require_count(rows, "the number of rows"), 0);
    const Var width = detail::entry_of(detail::require_count(columns, "the number of columns"), 0);
    // With this shape, a Graph refuses a negative size that comes at run time.
    return cast(broadcast_to(detail::on_diagonal(height, width, 0), detail::joined(rows, columns)), dtype);
  });
}

}  // namespace lacuna
