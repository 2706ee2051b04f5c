#pragma once

#include "lacuna/core/tensor.hpp"
#include "ops/src/elementwise/map.hpp"
#include "ops/src/reduce/running_sums.hpp"
#include "ops/src/spatial/windows.hpp"

namespace lacuna::kernels {

/// Whether sums over these windows, which are taken an axis at a time, would drift in `dtype`.
inline bool would_drift(const Windows& windows, DType dtype) {
  return dtype == DType::f32 && std::max(windows.rows.taps, windows.columns.taps) > longest_f32_run;
}

/// Runs `kernel` on a copy of `source` in f64, and rounds its result into `target`.
inline void run_in_f64(void (*kernel)(const Windows&, const TensorView&, const TensorRef&), const Windows& windows,
                       const TensorView& source, const TensorRef& target) {
  Tensor wide_source = Tensor::empty(source.shape(), DType::f64);
  Tensor wide_target = Tensor::empty(target.shape(), DType::f64);
  map(Function::cast, std::array{&source}, wide_source.mutable_ref());
  kernel(windows, wide_source, wide_target.mutable_ref());
  map(Function::cast, std::array{&wide_target.view()}, target);
}

}  // namespace lacuna::kernels
