#include "nn/src/losses/summands.hpp"

#include "autodiff/src/engine/origin.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/losses/access.hpp"

namespace lacuna::detail {
namespace {

std::string flaw_of(const Origin* obstacle) {
  if (obstacle == nullptr) return {};
  if (obstacle->op == nullptr) return fmt::format("it has more than {} losses and ops", largest_origin);
  return fmt::format("it applies {} to a loss", obstacle->op->name);
}

// It adds nothing, but tells whether any of the losses in a value that is not taken apart had something to score.
Summand weights_alone(const Var& value) {
  Var weight;
  for (const Origin* loss : losses_within(value)) weight = sum_of_present(weight, cast(loss->parts[1], value.dtype()));
  const Var zero = Tensor::zeros({}, value.dtype());
  return {zero, weight.has_value() ? weight : zero, nn::Reduction::sum, !weight.has_value()};
}

}  // namespace

Summands summands_of(const nn::Loss& loss, const Partition& partition, const Var& samples) {
  if (!LossAccess::is_combination(loss)) return {{{loss.total(), loss.weight(), loss.reduction()}}};

  const Var value = loss;
  const DType dtype = value.dtype();
  const LinearForm form = partition.is_whole ? LinearForm{{}, without_origin(value)} : linear_form(value);
  Summands summands{{}, {}, form.rest, flaw_of(form.obstacle)};
  Var rest = form.rest;
  for (const auto& [coefficient, origin] : form.summands) {
    const auto reduction = static_cast<nn::Reduction>(origin->reduction);
    const Var weight = cast(origin->parts[1], dtype);
    const Var share = cast(coefficient * origin->parts[0], dtype);
    const auto position = static_cast<std::size_t>(summands.list.size());
    const bool joins_rest = position < partition.joins_rest.size() && partition.joins_rest[position];
    if (joins_rest) rest = sum_of_present(rest, share);
    if (origin->has_tracked_weight && is_mean(reduction)) summands.flaw = "the weights of a mean in it are tracked";
    summands.list.push_back(
        {joins_rest ? zeros_like(share) : share * divisor_of(weight, reduction), weight, reduction});
    summands.coefficients.push_back(coefficient);
  }
  if (form.obstacle != nullptr) summands.list.push_back(weights_alone(value));
  if (!rest.has_value()) return summands;
  const Var weight = cast(samples.has_value() ? samples : loss.weight(), dtype);
  if (partition.rest == Rest::sum_over_samples) {
    summands.list.push_back({rest, weight, nn::Reduction::sum});
  } else {
    // The mean of an empty shard is NaN, and must count for nothing.
    summands.list.push_back({chain(weight, rest), weight, nn::Reduction::mean, partition.rest == Rest::penalty});
  }
  return summands;
}

std::string flaw_notice(std::string_view subject, std::string_view flaw) {
  return fmt::format(
      "{} depends on how the data is split, since {}; only sums of losses with fixed factors add up exactly", subject,
      flaw);
}

}  // namespace lacuna::detail
