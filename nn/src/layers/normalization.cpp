#include "lacuna/nn/layers/normalization.hpp"

#include <limits>

#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/channels.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/nn/detail/optional_parameter.hpp"
#include "nn/src/layers/building.hpp"

namespace lacuna::nn {
namespace {

using detail::parameter_if;
using detail::read_optional;

/// How to normalise an input whose last axes are `normalized`. Without a weight, the op could not tell if they are.
NormOptions over_last_axes(std::string_view layer, const Shape& input, const Shape& normalized, double epsilon) {
  const int first = input.rank() - normalized.rank();
  if (first < 0 || normalized.rank() == 0 ||
      !detail::shapes_agree(Shape(detail::extents(input, first, input.rank())), normalized)) {
    detail::fail("{}: the input {} does not end with the axes {} that are normalised", layer, input, normalized);
  }
  return {.epsilon = epsilon, .first_axis = first};
}

std::int64_t in_equal_groups(const Scope& scope, std::int64_t channels, std::int64_t groups) {
  if (detail::positive(scope, "channels", channels) % detail::positive(scope, "groups", groups) != 0) {
    detail::fail("layer {:?}: {} groups do not divide {} channels", scope.name(), groups, channels);
  }
  return channels;
}

/// Without a weight, the op could not tell how many channels were meant.
template <class X> const X& with_channels(const X& x, std::int64_t channels) {
  if (x.rank() < 2 || !detail::extents_agree(x.shape().dims()[1], channels)) {
    detail::fail("GroupNorm: the input {} does not have {} channels on axis 1", x.shape(), channels);
  }
  return x;
}

}  // namespace

LayerNorm::LayerNorm(const Scope& scope, const Shape& shape, LayerNormOptions options)
    : weight(parameter_if(options.affine, scope, "weight", shape, init::constant(1))),
      bias(parameter_if(options.affine && options.bias, scope, "bias", shape, init::constant(0))),
      shape_(shape),
      epsilon_(detail::checked_epsilon(scope, options.epsilon)) {}

Var LayerNorm::operator()(const Var& x) const {
  return layer_norm(x, read_optional(weight), read_optional(bias),
                    over_last_axes("LayerNorm", x.shape(), shape_, epsilon_));
}

Masked LayerNorm::operator()(const Masked& x) const {
  return layer_norm(x, read_optional(weight), read_optional(bias),
                    over_last_axes("LayerNorm", x.shape(), shape_, epsilon_));
}

RmsNorm::RmsNorm(const Scope& scope, const Shape& shape, RmsNormOptions options)
    : weight(parameter_if(options.affine, scope, "weight", shape, init::constant(1))),
      shape_(shape),
      epsilon_(detail::checked_epsilon(scope, options.epsilon.value_or(detail::traits_of(scope.dtype()).epsilon))) {}

Var RmsNorm::operator()(const Var& x) const {
  return rms_norm(x, read_optional(weight), over_last_axes("RmsNorm", x.shape(), shape_, epsilon_));
}

Masked RmsNorm::operator()(const Masked& x) const {
  return rms_norm(x, read_optional(weight), over_last_axes("RmsNorm", x.shape(), shape_, epsilon_));
}

GroupNorm::GroupNorm(const Scope& scope, std::int64_t groups, std::int64_t channels, GroupNormLayerOptions options)
    : weight(
          parameter_if(options.affine, scope, "weight", {in_equal_groups(scope, channels, groups)}, init::constant(1))),
      bias(parameter_if(options.affine, scope, "bias", {channels}, init::constant(0))),
      groups_(groups),
      channels_(channels),
      epsilon_(detail::checked_epsilon(scope, options.epsilon)) {}

Var GroupNorm::operator()(const Var& x) const {
  return group_norm(with_channels(x, channels_), groups_, read_optional(weight), read_optional(bias), {epsilon_});
}

Masked GroupNorm::operator()(const Masked& x) const {
  return group_norm(with_channels(x, channels_), groups_, read_optional(weight), read_optional(bias), {epsilon_});
}

}  // namespace lacuna::nn
