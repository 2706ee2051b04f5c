#pragma once

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/tensors.hpp"

// Small values written out.
namespace lacuna::test {

/// Stands for a hidden entry in `with_gaps` and `listed`.
inline constexpr double gap = -777;

using List = std::vector<double>;

inline Var reals(const List& values, const Shape& shape) { return tensor_of(values, shape, DType::f64); }
inline Var reals(const List& values) { return reals(values, {values.size()}); }
inline Var indices(const List& values, const Shape& shape) { return tensor_of(values, shape, DType::i64); }
inline Var indices(const List& values) { return indices(values, {values.size()}); }
inline Var flags(const List& values) { return tensor_of(values, {values.size()}, DType::boolean); }
inline Var grid(const Shape& shape) { return counting(shape, DType::f64); }

inline Masked with_gaps(const Var& x) { return {x, not_equal(x, static_cast<int>(gap))}; }

inline List listed(const Var& x) { return x.value().to_vector<double>(); }
inline List listed(const Masked& x) { return listed(cast(x, DType::f64).fill(gap)); }

}  // namespace lacuna::test
