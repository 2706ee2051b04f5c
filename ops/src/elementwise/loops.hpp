#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/src/dispatch.hpp"
#include "lacuna/ops/detail/function.hpp"

namespace lacuna::kernels {

using detail::Function;

inline constexpr int max_operands = 3;

/// An inner loop over `count` contiguous elements of each operand. `out` may be an operand, but not overlap one.
using Loop = void (*)(const std::byte* const* operands, std::byte* out, std::int64_t count);

/// A loop, and its cost for each element in the units of `parallel_for`.
struct Kernel {
  Loop loop = nullptr;
  int cost = 1;
};

/// The kernel of `function` on values of `dtype`, for this processor. Its loop is null if there is none.
/// Only `cast` looks at `result`.
Kernel find_kernel(Function function, DType dtype, DType result);

/// The kernels of one dtype, by function, but for the special functions.
struct KernelTable {
  std::array<Kernel, static_cast<int>(detail::first_special)> entries{};

  constexpr Kernel& operator[](Function function) { return entries[static_cast<int>(function)]; }
  constexpr const Kernel& operator[](Function function) const { return entries[static_cast<int>(function)]; }
};

Kernel find_floating_kernel(Function function, DType dtype);
/// A loop that adds its third operand to the product of the first two, with the bits of a `mul` or a `chain` and then
/// an `add`. It is null for any other function, and for integers.
Loop find_product_sum_loop(Function product, DType dtype);
/// A loop that gives one number: the sum of its first operand, or of the `mul` or `chain` of the first two. It is null
/// for any other function. The dtype is floating-point.
Loop find_summing_loop(std::optional<Function> product, DType dtype);
Kernel find_special_kernel(Function function, DType dtype);

/// The constants of GELU's tanh form, x * sigmoid(x * (linear + cubic * x^2)).
inline constexpr double gelu_tanh_linear = 1.5957691216057308;  // 2 * sqrt(2 / pi)
inline constexpr double gelu_tanh_cubic = gelu_tanh_linear * 0.044715;
inline constexpr double normal_density_at_zero = 0.3989422804014327;  // 1 / sqrt(2 * pi)

}  // namespace lacuna::kernels
