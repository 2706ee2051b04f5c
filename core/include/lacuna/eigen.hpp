#pragma once

#include <Eigen/Core>
#include <type_traits>

#include "lacuna/core/error.hpp"
#include "lacuna/core/tensor.hpp"

/// @file
/// Views between tensors and Eigen's dense types. Nothing is copied, and neither view keeps the elements alive.
namespace lacuna {

/// A matrix over a tensor's elements, with any strides. It is read-only if `T` is const.
template <class T>
using EigenMap = Eigen::Map<
    std::conditional_t<std::is_const_v<T>, const Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic>,
                       Eigen::Matrix<std::remove_const_t<T>, Eigen::Dynamic, Eigen::Dynamic>>,
    Eigen::Unaligned, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;

namespace detail {

template <class T> EigenMap<T> eigen_map(T* first, const TensorView& x) {
  if (x.rank() > 2)
    throw Error("as_eigen: the shape " + to_string(x.shape()) + " is not a matrix's; slice or reshape it");
  const auto extent = [&](int axis) { return axis < x.rank() ? x.shape()[axis] : 1; };
  const auto stride = [&](int axis) { return axis < x.rank() ? x.strides()[axis] : 1; };
  return {first, extent(0), extent(1), {stride(1), stride(0)}};
}

}  // namespace detail

/// A tensor of rank 2 as a read-only matrix, or one of lower rank as a column. Throws unless `T` is the dtype's type.
template <Element T> EigenMap<const T> as_eigen(const TensorView& x) { return detail::eigen_map(x.data<T>(), x); }

/// The same to write through: `as_eigen<float>(tensor.mutable_ref()).setIdentity()`.
template <Element T> EigenMap<T> as_eigen(const TensorRef& x) { return detail::eigen_map(x.data<T>(), x); }

/// A matrix, array, map or block as a TensorRef, or as a TensorView if it is read-only. A vector type has rank 1.
/// `Tensor::borrow(as_tensor(m))` gives a Tensor that ops take.
template <class Dense>
requires requires(Dense& m) {
  m.data();
  m.rowStride();
}
auto as_tensor(Dense&& m) {
  static_assert(
      std::is_lvalue_reference_v<Dense> || !requires { m.conservativeResize(0, 0); },
      "a view of a temporary matrix would dangle; give the matrix a name");
  using View = std::conditional_t<std::is_const_v<std::remove_pointer_t<decltype(m.data())>>, TensorView, TensorRef>;
  if constexpr (std::remove_cvref_t<Dense>::IsVectorAtCompileTime) {
    return View(m.data(), Shape(m.size()), Dims{m.innerStride()});
  } else {
    return View(m.data(), Shape(m.rows(), m.cols()), Dims{m.rowStride(), m.colStride()});
  }
}

}  // namespace lacuna
