#include "lacuna/nn/initializers.hpp"

#include <algorithm>
#include <cmath>

#include "core/src/fail.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::nn::init {
namespace {

struct Fans {
  std::int64_t in;
  std::int64_t out;
};

Fans fans_of(const Shape& shape) {
  if (shape.rank() < 2) detail::fail("this initialiser is for a weight [out, in, window...], not {}", shape);
  const std::int64_t window = detail::extent_product(shape, 2, shape.rank());
  return {.in = shape[1] * window, .out = shape[0] * window};
}

Initializer uniform_with_stddev(double stddev) { return uniform(-std::sqrt(3) * stddev, std::sqrt(3) * stddev); }

/// Draws from `distribution(stddev)` with the variance `scale / fan(fans)`.
template <class Fan> Initializer scaled_by_fan(Initializer (*distribution)(double), double scale, Fan fan) {
  return [=](Rng& rng, const Shape& shape, DType dtype) {
    const double divisor = std::max<std::int64_t>(fan(fans_of(shape)), 1);
    return distribution(std::sqrt(scale / divisor))(rng, shape, dtype);
  };
}

Initializer glorot(Initializer (*distribution)(double), double gain) {
  return scaled_by_fan(distribution, 2 * gain * gain, [](Fans fans) { return fans.in + fans.out; });
}

Initializer he(Initializer (*distribution)(double), double slope) {
  return scaled_by_fan(distribution, 2 / (1 + slope * slope), [](Fans fans) { return fans.in; });
}

/// The unit vector along the part of `row` that is orthogonal to the orthonormal rows of `basis`.
Tensor next_basis_row(Var row, const Var& basis) {
  // The second pass removes what rounding left of the first.
  for (int pass = 0; pass < 2; ++pass) row -= matmul(matmul(basis, row), basis);
  return (row * rsqrt(sum(square(row)))).value();
}

/// Gram-Schmidt on normal draws, which gives every such matrix the same chance. `count` is at most `length`.
Var orthonormal_rows(Rng& rng, std::int64_t count, std::int64_t length) {
  Tensor rows = lacuna::normal(rng, {count, length}, {.dtype = DType::f64}).value();
  for (std::int64_t i = 0; i < count; ++i) {
    const Tensor row = next_basis_row(rows(i), rows(Slice{0, i}));
    std::copy_n(row.data<double>(), length, rows.mutable_ref().data<double>() + i * length);
  }
  return rows;
}

}  // namespace

Initializer constant(double value) {
  return [=](Rng&, const Shape& shape, DType dtype) { return Tensor::full(shape, value, dtype); };
}

Initializer uniform(double low, double high) {
  return [=](Rng& rng, const Shape& shape, DType dtype) {
    return lacuna::uniform(rng, shape, {.low = low, .high = high, .dtype = dtype});
  };
}

Initializer normal(double stddev) {
  return [=](Rng& rng, const Shape& shape, DType dtype) {
    return lacuna::normal(rng, shape, {.stddev = stddev, .dtype = dtype});
  };
}

Initializer glorot_uniform(double gain) { return glorot(uniform_with_stddev, gain); }
Initializer glorot_normal(double gain) { return glorot(normal, gain); }
Initializer he_uniform(double slope) { return he(uniform_with_stddev, slope); }
Initializer he_normal(double slope) { return he(normal, slope); }

Initializer orthogonal(double gain) {
  return [=](Rng& rng, const Shape& shape, DType dtype) {
    const std::int64_t columns = fans_of(shape).in;
    const std::int64_t rows = shape[0];
    const Var matrix =
        rows <= columns ? orthonormal_rows(rng, rows, columns) : transpose(orthonormal_rows(rng, columns, rows));
    return cast(reshape(matrix * gain, shape), dtype);
  };
}

}  // namespace lacuna::nn::init
