#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "lacuna/core/dtype.hpp"

namespace lacuna::kernels {

/// An optimizer that squares its gradients takes a finite one as at most this. An infinite moment would freeze its
/// weight for good.
constexpr double largest_gradient(DType dtype) {
  const std::uint64_t exponent = detail::traits_of(dtype).max_exponent / 2 - 1;
  return std::bit_cast<double>((1023 + exponent) << 52);  // 2^63 for f32, with no call in a kernel.
}

/// One step of Adam on `count` contiguous f32 or f64 elements. A result that would be subnormal is zero.
struct AdamJob {
  DType dtype;
  std::int64_t count;

  const std::byte* weights;
  const std::byte* gradient;
  const std::byte* first_moment;
  const std::byte* second_moment;
  std::byte* new_weights;
  std::byte* new_first_moment;
  std::byte* new_second_moment;

  std::int64_t step;  ///< Counted from 1.
  double rate;
  double beta1;
  double beta2;
  double epsilon;
  double coupled_decay;    ///< Times the weights, it joins the gradient.
  double decoupled_decay;  ///< Times the rate, it is the share that the weights lose.
};

void run(const AdamJob& job);

}  // namespace lacuna::kernels
