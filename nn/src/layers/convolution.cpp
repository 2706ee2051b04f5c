#include "lacuna/nn/layers/convolution.hpp"

#include "core/src/shape_rules.hpp"
#include "nn/src/layers/building.hpp"

namespace lacuna::nn {
namespace {

using detail::positive;

Initializer uniform_for_weight(const Shape& shape) {
  return detail::uniform_for(detail::extent_product(shape, 1, shape.rank()));
}

Parameter make_weight(const Scope& scope, std::int64_t in, std::int64_t out, const Dims& window, std::int64_t groups,
                      int spatial_axes) {
  positive(scope, "groups", groups);
  if (positive(scope, "in", in) % groups != 0 || positive(scope, "out", out) % groups != 0) {
    detail::fail("layer {:?}: {} groups do not divide both {} and {} channels", scope.name(), groups, in, out);
  }
  if (window.size() != 1 && window.size() != spatial_axes) {
    detail::fail("layer {:?}: the window {} needs one size, or one for each of {} axes", scope.name(),
                 detail::list_text(window), spatial_axes);
  }
  Dims shape{out, in / groups};
  for (int axis = 0; axis < spatial_axes; ++axis) {
    shape.push_back(positive(scope, "the window", window[window.size() == 1 ? 0 : axis]));
  }
  return scope.parameter("weight", shape, uniform_for_weight(shape));
}

}  // namespace

template <int SpatialAxes>
Conv<SpatialAxes>::Conv(const Scope& scope, std::int64_t in, std::int64_t out, const PerAxis& window,
                        const ConvLayerOptions& options)
    : weight(make_weight(scope, in, out, window.numbers(), options.groups, SpatialAxes)),
      bias(detail::parameter_if(options.bias, scope, "bias", {out}, uniform_for_weight(weight.shape()))),
      options_{.stride = options.stride,
               .padding = options.padding,
               .dilation = options.dilation,
               .groups = options.groups,
               .valid_where = options.valid_where} {}

template struct Conv<1>;
template struct Conv<2>;
template struct Conv<3>;

}  // namespace lacuna::nn
