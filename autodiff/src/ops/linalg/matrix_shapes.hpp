#pragma once

#include "autodiff/src/engine/apply.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/shapes.hpp"

// The parts of shape rules for batches of matrices.
namespace lacuna::detail {

inline Shape batch_of(const TensorView& x) { return Shape(extents(x.shape(), 0, x.rank() - 2)); }

/// `batch`, and then the extents of each of its items.
inline Shape batched(const Shape& batch, const Dims& item) {
  Dims all = batch.dims();
  all.append(item);
  return all;
}

/// The m and n of floating-point matrices [..., m, n].
inline std::pair<std::int64_t, std::int64_t> rows_and_columns(const TensorView& a) {
  require_floating(a.dtype());
  if (a.rank() < 2) fail("needs matrices, not the shape {}", a.shape());
  return {a.shape().dims()[a.rank() - 2], a.shape().dims().back()};
}

/// The n of floating-point matrices [..., n, n].
inline std::int64_t order_of(const TensorView& a) {
  require_floating(a.dtype());
  const Dims& sizes = a.shape().dims();
  if (a.rank() < 2 || !extents_agree(sizes[a.rank() - 2], sizes.back())) {
    fail("needs square matrices, not the shape {}", a.shape());
  }
  return sizes.back();
}

inline void infer_square(const Call& call, Specs& results) {
  order_of(call[0]);
  results.push_back({call[0].dtype(), call[0].shape()});
}

/// Of x [..., unknowns, k], for the matrices a and right sides b [..., equations, k].
inline Spec solution_spec(const TensorView& a, const TensorView& b, std::int64_t equations, std::int64_t unknowns) {
  require_same_dtype(a.dtype(), b.dtype());
  if (b.rank() < 2 || !extents_agree(b.shape().dims()[b.rank() - 2], equations)) {
    fail("the right side needs one row for each row of the matrix");
  }
  return {b.dtype(), batched(broadcast_shapes(batch_of(a), batch_of(b)), {unknowns, b.shape().dims().back()})};
}

/// Applies an op that solves for right sides b, of which a vector is one column.
inline Var solution(const Op& op, const Var& a, const Var& b, const Attributes& attributes) {
  if (b.rank() != 1) return apply(op, {a, b}, attributes);
  return squeeze(apply(op, {a, unsqueeze(b, -1)}, attributes), -1);
}

}  // namespace lacuna::detail
