#pragma once

#include <doctest/doctest.h>
#include <limits>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

#include "core/src/dispatch.hpp"
#include "lacuna/core/tensor.hpp"

namespace lacuna::test {

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double inf = std::numeric_limits<double>::infinity();

inline constexpr std::array all_dtypes{DType::f32, DType::f64, DType::i32, DType::i64, DType::u8, DType::boolean};

/// Row-major values converted to `dtype`.
inline Tensor tensor_of(const std::vector<double>& values, const Shape& shape, DType dtype = DType::f32) {
  const Tensor wide = Tensor::from(values, shape);
  return detail::dispatch(dtype, [&]<class T>() { return Tensor::from(wide.to_vector<T>(), shape); });
}

/// 0, 1, 2, ... in row-major order.
inline Tensor counting(const Shape& shape, DType dtype = DType::i64) {
  std::vector<double> values(shape.size());
  std::iota(values.begin(), values.end(), 0);
  return tensor_of(values, shape, dtype);
}

/// Seeded values from `low` to `high`, which an integer dtype truncates.
inline Tensor random_tensor(const Shape& shape, DType dtype, unsigned seed, double low = -1, double high = 1) {
  std::minstd_rand engine(seed * 7919 + 1);
  std::vector<double> values(shape.size());
  for (double& value : values) value = low + (high - low) * static_cast<double>(engine()) / std::minstd_rand::modulus;
  return tensor_of(values, shape, dtype);
}

/// Whether dtype, shape and every bit of every element agree, whatever the layouts.
inline bool same_bits(const TensorView& a, const TensorView& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  const Tensor left = Tensor::copy_of(a);
  const Tensor right = Tensor::copy_of(b);
  return std::equal(left.view().bytes(), left.view().bytes() + a.size() * size_of(a.dtype()), right.view().bytes());
}

}  // namespace lacuna::test

template <> struct doctest::StringMaker<lacuna::Shape> {
  static String convert(const lacuna::Shape& shape) { return to_string(shape).c_str(); }
};

template <> struct doctest::StringMaker<lacuna::DType> {
  static String convert(lacuna::DType dtype) { return std::string(to_string(dtype)).c_str(); }
};

template <> struct doctest::StringMaker<std::vector<double>> {
  static String convert(const std::vector<double>& values) {
    return to_string(lacuna::TensorView(values.data(), {values.size()})).c_str();
  }
};
