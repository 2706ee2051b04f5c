#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/nn/layers/normalization.hpp"
#include "nn/src/findings.hpp"
#include "nn/src/layers/building.hpp"
#include "nn/src/registry.hpp"

namespace lacuna::nn {
namespace {

/// Where the channels lie in an input.
class ChannelLayout {
 public:
  ChannelLayout(const Shape& input, std::int64_t channels, int axis_asked) {
    if (input.rank() < 2) detail::fail("the input {} needs an axis for the batch and one for the channels", input);
    const int channel_axis = detail::resolve_axis(axis_asked, input.rank());
    if (!detail::extents_agree(input.dims()[channel_axis], channels)) {
      detail::fail("the input {} does not have {} channels along axis {}", input, channels, channel_axis);
    }
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (axis != channel_axis) other_axes_.push_back(axis);
    }
  }

  const Dims& other_axes() const { return other_axes_; }
  /// One value for each channel, in a shape that broadcasts to the input.
  Var spread(const Var& per_channel) const { return unsqueeze(per_channel, other_axes_); }

 private:
  Dims other_axes_;
};

/// An input less its channels' means, and their variances.
struct Centred {
  Masked deviations;
  Var variance;
};

/// Moves a running statistic towards a batch's, in the channels where that is `known`.
void blend(State running, const Var& batch, const Var& known, double momentum) {
  running.assign(where(known, (1 - momentum) * running + momentum * batch, running));
}

Centred centre_by_batch(const BatchNorm& layer, const Masked& x, const ChannelLayout& layout, double momentum,
                        const detail::SumAcrossRanks& sum_across_ranks) {
  const auto over_ranks = [&](const Var& own) { return sum_across_ranks ? sum_across_ranks(own) : own; };
  const Var entries = over_ranks(cast(count(x, layout.other_axes()), x.dtype()));
  const Var divisor = maximum(entries, 1);
  const Var mean = over_ranks(sum(x.zero_filled(), layout.other_axes())) / divisor;
  const Masked deviations = x - layout.spread(mean);
  const Var squares = over_ranks(sum(square(deviations.zero_filled()), layout.other_axes()));
  Centred centred{deviations, squares / divisor};

  const NoGrad no_grad;
  blend(layer.running_mean, mean, greater(entries, 0), momentum);
  blend(layer.running_var, squares / maximum(entries - 1, 1), greater(entries, 1), momentum);
  State batches = layer.num_batches_tracked;
  batches.assign(batches + cast(greater(sum(entries), 0), DType::i64));
  return centred;
}

BatchNormOptions checked_options(const Scope& scope, BatchNormOptions options) {
  detail::checked(detail::require_share, scope, "momentum", options.momentum);
  detail::checked_epsilon(scope, options.epsilon);
  return options;
}

}  // namespace

BatchNorm::BatchNorm(const Scope& scope, std::int64_t channels, BatchNormOptions options)
    : weight(detail::parameter_if(checked_options(scope, options).affine, scope, "weight",
                                  {detail::positive(scope, "channels", channels)}, init::constant(1))),
      bias(detail::parameter_if(options.affine, scope, "bias", {channels}, init::constant(0))),
      running_mean(scope.buffer("running_mean", Tensor::zeros({channels}, scope.dtype()))),
      running_var(scope.buffer("running_var", Tensor::full({channels}, 1, scope.dtype()))),
      num_batches_tracked(scope.buffer("num_batches_tracked", Tensor::zeros({}, DType::i64))),
      options_(options),
      scope_(scope) {
  detail::StoreAccess::registry(scope).statistics.emplace(scope.name(), detail::RunningStatistics{running_mean});
}

Var BatchNorm::operator()(const Var& x, Mode mode) const { return (*this)(Masked(x), mode).zero_filled(); }

Masked BatchNorm::operator()(const Masked& x, Mode mode) const {
  const auto context = [&] { return fmt::format("BatchNorm {:?}", scope_.name()); };
  return detail::with_context(context, [&] {
    const ChannelLayout layout(x.shape(), running_mean.shape()[0], options_.channel_axis);
    const detail::Registry& registry = detail::StoreAccess::registry(scope_);
    const bool moves = mode == Mode::training && !detail::CellAccess::cell(running_mean)->frozen;
    if (detail::Findings* findings = detail::Findings::current(); findings != nullptr && moves) {
      const bool is_frozen = weight ? weight->is_frozen() && (!bias || bias->is_frozen())
                                    : registry.statistics.at(scope_.name()).is_in_frozen_scope;
      if (is_frozen) findings->moving_statistics.push_back(scope_.name());
    }
    const Centred centred = moves ? centre_by_batch(*this, x, layout, options_.momentum, registry.sum_across_ranks)
                                  : Centred{x - layout.spread(running_mean), running_var};
    const Var scale = rsqrt(centred.variance + options_.epsilon);
    const Masked scaled = centred.deviations * layout.spread(weight ? scale * *weight : scale);
    return bias ? scaled + layout.spread(*bias) : scaled;
  });
}

}  // namespace lacuna::nn
