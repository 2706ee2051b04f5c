#include "lacuna/nn/standardizer.hpp"

#include <limits>

#include "core/src/fail.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"

namespace lacuna::nn {
namespace {

// Values that should be equal, but were each worked out in a few steps, may differ by this many epsilons of their size.
constexpr double rounding_noise = 4;

// Whether the f64 values, which were held in T or will be, differ by more than rounding. The range decides, since one
// real outlier among many rows leaves a deviation as small as noise does.
template <class T> Masked varies_in(const Masked& x, const Dims& axes, const Masked& deviation) {
  const Masked highest = max(x, axes);
  const Masked lowest = min(x, axes);
  const Masked noise = rounding_noise * std::numeric_limits<T>::epsilon() * maximum(abs(highest), abs(lowest));
  return logical_and(greater(highest - lowest, noise), greater_equal(deviation, std::numeric_limits<T>::min()));
}

}  // namespace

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
  const Masked wide = cast(x, DType::f64);
  const Moments<Masked> found = moments(wide, axes);
  const Masked deviation = sqrt(found.variance);
  const bool meets_f32 = x.dtype() == DType::f32 || mean.dtype() == DType::f32;
  const Masked varies = (meets_f32 ? varies_in<float> : varies_in<double>)(wide, axes, deviation);
  const auto as_cell = [&](const Var& values) { return cast(reshape(values, features), mean.dtype()); };
  mean.assign(as_cell(found.mean.zero_filled()));
  scale.assign(as_cell(where(varies, deviation, 1).fill(1)));
}

}  // namespace lacuna::nn
