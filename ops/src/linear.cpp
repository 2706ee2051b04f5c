#include "ops/src/linear.hpp"

#include "core/src/dispatch.hpp"
#include "ops/src/gemm/gemm.hpp"
#include "ops/src/packed.hpp"

namespace lacuna::kernels {

void linear(const TensorView& x, const TensorView& weight, const TensorView* bias, const TensorRef& out) {
  if (out.size() == 0) return;
  detail::dispatch_floating(out.dtype(), [&]<class T>() {
    const std::int64_t n = weight.shape()[0];
    const std::int64_t k = weight.shape()[1];
    const auto multiply = [&](Matrix<T> rows) {
      const Matrix<T> weights{weight.data<T>(), weight.strides()[0], weight.strides()[1]};
      gemm(Gemm<T>{out.size() / n, n, k, rows, weights.transposed(), out.data<T>(), n,
                   bias != nullptr ? Packed(*bias).data<T>() : nullptr});
    };
    if (x.rank() == 2) return multiply({x.data<T>(), x.strides()[0], x.strides()[1]});
    multiply({Packed(x).data<T>(), k});
  });
}

}  // namespace lacuna::kernels
