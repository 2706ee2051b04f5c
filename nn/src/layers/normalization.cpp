#include "lacuna/nn/layers/normalization.hpp"

#include <limits>

#include "core/src/shape_rules.hpp"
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

}  // namespace lacuna::nn
