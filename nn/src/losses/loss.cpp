#include "lacuna/nn/loss.hpp"

#include "autodiff/src/engine/apply.hpp"
#include "core/src/fail.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/losses/access.hpp"

namespace lacuna {
namespace {

using detail::is_mean;

/// With no weight the total is 0 too, and dividing that by 1 keeps the loss and its gradient at 0.
Var divisor(const Var& weight) { return where(equal(weight, 0), 1, weight); }

}  // namespace

namespace nn {

Loss::Loss(Var total, Var weight, Reduction reduction)
    : total_(std::move(total)), weight_(std::move(weight)), reduction_(reduction) {
  if (total_.rank() != 0 || weight_.rank() != 0 || !is_floating(total_.dtype()) || weight_.dtype() != total_.dtype()) {
    detail::fail("a Loss's total and weight are scalars of one floating-point dtype, not {} and {}",
                 detail::describe(total_), detail::describe(weight_));
  }
  value_ = is_mean(reduction) ? total_ / divisor(weight_) : total_;
}

std::string to_string(const Loss& loss) { return lacuna::to_string(Var(loss)); }

void Accumulator::add(const Loss& loss) {
  Var total = cast(detach(loss.total()), DType::f64);
  Var weight = cast(detach(loss.weight()), DType::f64);
  if (total_.has_value()) {
    if (loss.reduction() != reduction_) detail::fail("an Accumulator cannot add losses with different reductions");
    total += total_;
    weight += weight_;
  }
  total_ = std::move(total);
  weight_ = std::move(weight);
  dtype_ = loss.total().dtype();
  reduction_ = loss.reduction();
  ++batches_without_gradients_;
}

void Accumulator::backward(const Loss& loss) {
  if (is_mean(loss.reduction()) && loss.weight().is_tracked()) {
    detail::fail("the gradients of a mean whose weights are tracked do not add up over batches: `detach` the weights");
  }
  // On a copy, so that a pass that throws leaves the sums in step with the gradients.
  Accumulator next = *this;
  next.add(loss);
  next.gradients_ += lacuna::backward(loss.total());
  --next.batches_without_gradients_;
  *this = std::move(next);
}

Loss Accumulator::loss() const {
  if (!total_.has_value()) detail::fail("the Accumulator has had no batch");
  return {cast(total_, dtype_), cast(weight_, dtype_), reduction_};
}

Gradients Accumulator::gradients() const {
  if (batches_without_gradients_ > 0) {
    detail::fail("the Accumulator has no gradients for {} of its batches: use `backward` in place of `add`",
                 batches_without_gradients_);
  }
  Gradients scaled = gradients_;
  scaled *= detail::gradient_scale(loss());
  return scaled;
}

}  // namespace nn

namespace detail {

Var gradient_scale(const nn::Loss& loss) {
  return is_mean(loss.reduction()) ? reciprocal(divisor(detach(loss.weight()))) : ones_like(loss.weight());
}

void Nested<nn::Loss>::put(const nn::Loss& loss, Leaves& leaves) {
  leaves.nesting.counts.push_back(static_cast<std::int64_t>(loss.reduction()));
  for (const Var& part : {Var(loss), loss.total(), loss.weight()}) Nested<Var>::put(part, leaves);
}

nn::Loss Nested<nn::Loss>::take(LeafReader& reader) {
  const auto reduction = static_cast<nn::Reduction>(reader.leaves.nesting.counts[reader.count++]);
  auto [value, total, weight] = Nested<std::tuple<Var, Var, Var>>::take(reader);
  return LossAccess::make(std::move(value), std::move(total), std::move(weight), reduction);
}

}  // namespace detail
}  // namespace lacuna
