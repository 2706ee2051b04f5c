#include <atomic>

#include "core/src/fail.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/nn/loss.hpp"
#include "nn/src/losses/access.hpp"
#include "nn/src/losses/summands.hpp"

namespace lacuna::nn {
namespace {

// An Accumulator lasts for an epoch or a step, so each could only repeat it.
void tell_once(std::string_view flaw) {
  static std::atomic<bool> told{false};
  if (told.exchange(true)) return;
  std::fputs(fmt::format("nn::Accumulator: {}\n", detail::flaw_notice("the loss", flaw)).c_str(), stderr);
}

}  // namespace

void Accumulator::include(const Loss& loss, bool differentiates) {
  const detail::Summands summands = detail::summands_of(loss);
  const auto& list = summands.list;
  if (!sums_.empty() && sums_.size() != list.size()) {
    detail::fail("an Accumulator cannot add a sum of {} parts to one of {}", list.size(), sums_.size());
  }
  int last_tracked = list.size() - 1;
  while (last_tracked > 0 && !list[last_tracked].total.is_tracked()) --last_tracked;

  // On a copy, so that a pass that throws leaves the sums in step with the gradients.
  Accumulator next = *this;
  for (int i = 0; i < list.size(); ++i) {
    const detail::Summand& summand = list[i];
    Sums& sums = sums_.empty() ? next.sums_.emplace_back(Sums{{}, {}, summand.reduction, {}}) : next.sums_[i];
    if (sums.reduction != summand.reduction) detail::fail("an Accumulator cannot add losses with different reductions");
    sums.total = detail::sum_of_present(cast(detach(summand.total), DType::f64), sums.total);
    sums.weight = detail::sum_of_present(cast(detach(summand.weight), DType::f64), sums.weight);
    if (!differentiates || (i != last_tracked && !summand.total.is_tracked())) continue;
    sums.gradients += lacuna::backward(summand.total, {.keep_graph = i != last_tracked});
  }
  next.unscored_ = detail::sum_of_present(unscored_, detail::LossAccess::unscored(loss));
  next.dtype_ = loss.total().dtype();
  next.batches_without_gradients_ += differentiates ? 0 : 1;
  if (!sums_.empty() && !summands.flaw.empty()) tell_once(summands.flaw);
  *this = std::move(next);
}

void Accumulator::add(const Loss& loss) { include(loss, false); }

void Accumulator::backward(const Loss& loss) {
  detail::require_untracked_weight(loss);
  include(loss, true);
}

Loss Accumulator::loss() const {
  if (sums_.empty()) detail::fail("the Accumulator has had no batch");
  const auto loss_of = [&](const Sums& sums) {
    const Var total = cast(sums.total, dtype_);
    const Var weight = cast(sums.weight, dtype_);
    return detail::LossAccess::make(detail::value_of_sums(total, weight, sums.reduction), total, weight,
                                    &sums == sums_.data() ? unscored_ : Var(), sums.reduction);
  };
  if (sums_.size() == 1) return loss_of(sums_[0]);
  Var combination;
  for (const Sums& sums : sums_) combination = detail::sum_of_present(combination, loss_of(sums));
  return Loss(combination);
}

Gradients Accumulator::gradients() const {
  if (sums_.empty()) detail::fail("the Accumulator has had no batch");
  if (batches_without_gradients_ > 0) {
    detail::fail("the Accumulator has no gradients for {} of its batches: use `backward` in place of `add`",
                 batches_without_gradients_);
  }
  Gradients all;
  for (const Sums& sums : sums_) {
    Gradients scaled = sums.gradients;
    scaled *= reciprocal(detail::divisor_of(cast(sums.weight, dtype_), sums.reduction));
    all += scaled;
  }
  return all;
}

}  // namespace lacuna::nn
