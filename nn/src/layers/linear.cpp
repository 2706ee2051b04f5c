#include "lacuna/nn/layers/linear.hpp"

#include "nn/src/layers/building.hpp"

namespace lacuna::nn {

using detail::positive;

Linear::Linear(const Scope& scope, std::int64_t in, std::int64_t out, LinearOptions options)
    : weight(
          scope.parameter("weight", {positive(scope, "out", out), positive(scope, "in", in)}, detail::uniform_for(in))),
      bias(detail::parameter_if(options.bias, scope, "bias", {out}, detail::uniform_for(in))) {}

Embedding::Embedding(const Scope& scope, std::int64_t count, std::int64_t width)
    : weight(scope.parameter("weight", {positive(scope, "count", count), positive(scope, "width", width)},
                             init::normal(1))) {}

}  // namespace lacuna::nn
