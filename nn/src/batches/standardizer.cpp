#include "lacuna/nn/standardizer.hpp"

#include "core/src/fail.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::nn {

Standardizer::Standardizer(const Scope& scope, const Shape& features)
    : mean(scope.buffer("mean", Tensor::zeros(features, scope.dtype()))),
      scale(scope.buffer("scale", Tensor::full(features, 1, scope.dtype()))) {}

// Otherwise one column would be broadcast into every feature.
void Standardizer::require_features(const Shape& input) const {
  detail::with_context("Standardizer", [&] { detail::require_broadcast(mean.shape(), input); });
}

void Standardizer::adapt(const Masked& x) {
  const NoGrad untracked;
  const Shape& features = mean.shape();
  require_features(x.shape());
  const int leading = x.rank() - features.rank();
  Dims axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis < leading || features[axis - leading] == 1) axes.push_back(axis);
  }
  if (any(logical_not(is_finite(x))).zero_filled().item<bool>()) {
    detail::fail("Standardizer: a valid entry is NaN or infinite; hide it first, as with mask_nan");
  }

  // In f32 a variance can overflow or vanish where the deviation does neither.
  const Moments<Masked> found = moments(cast(x, DType::f64), axes);
  // The variance of a constant feature need not be 0, as its mean is rounded.
  const Masked varies = logical_and(greater(max(x, axes), min(x, axes)), greater(found.variance, 0));
  const auto as_cell = [&](const Var& values) { return cast(reshape(values, features), mean.dtype()); };
  mean.assign(as_cell(found.mean.zero_filled()));
  scale.assign(as_cell(where(varies, sqrt(found.variance), 1).fill(1)));
}

}  // namespace lacuna::nn
