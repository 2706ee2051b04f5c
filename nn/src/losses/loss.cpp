#include "lacuna/nn/loss.hpp"

#include "autodiff/src/engine/origin.hpp"
#include "core/src/fail.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "nn/src/losses/access.hpp"

namespace lacuna {
namespace detail {
namespace {

const Var& checked_combination(const Var& value) {
  if (value.rank() == 0 && is_floating(value.dtype())) return value;
  fail("a loss must be a floating-point scalar, not {}; nn::reduce_loss makes a loss of terms", describe(value));
}

// Losses on the same targets would count them again.
Var most_unscored(const Var& combination) {
  Var most;
  for (const Origin* loss : losses_within(combination)) {
    const Var& count = loss->parts[2];
    if (count.has_value()) most = most.has_value() ? maximum(most, count) : count;
  }
  return most;
}

}  // namespace

nn::Loss LossAccess::make(Var value, Var total, Var weight, Var unscored, nn::Reduction reduction) {
  nn::Loss loss;
  loss.value_ = reduction == nn::Reduction::none
                    ? std::move(value)
                    : marked_as_loss(std::move(value), weight, unscored, static_cast<std::uint8_t>(reduction));
  loss.total_ = std::move(total);
  loss.weight_ = std::move(weight);
  loss.unscored_ = std::move(unscored);
  loss.reduction_ = reduction;
  return loss;
}

nn::Loss LossAccess::combination(const Var& value, const Var& samples) {
  nn::Loss loss;
  loss.value_ = value;
  // The mean of an empty shard is NaN, and must count for nothing.
  loss.total_ = chain(samples, without_origin(value));
  loss.weight_ = samples;
  loss.is_combination_ = true;
  return loss;
}

Var LossAccess::unscored(const nn::Loss& loss) {
  return loss.is_combination_ ? most_unscored(loss.value_) : loss.unscored_;
}

// With no weight the total is 0 too, and dividing that by 1 keeps the loss and its gradient at 0.
Var divisor_of(const Var& weight, nn::Reduction reduction) {
  return is_mean(reduction) ? where(equal(weight, 0), 1, weight) : ones_like(weight);
}

Var value_of_sums(const Var& total, const Var& weight, nn::Reduction reduction) {
  return is_mean(reduction) ? total / divisor_of(weight, reduction) : total;
}

void require_untracked_weight(const nn::Loss& loss) {
  if (!is_mean(loss.reduction()) || !loss.weight().is_tracked()) return;
  fail("the gradients of a mean whose weights are tracked do not add up over batches: `detach` the weights");
}

Var sum_of_present(const Var& a, const Var& b) { return !a.has_value() ? b : b.has_value() ? a + b : a; }

void Nested<nn::Loss>::put(const nn::Loss& loss, NestedValues& nested) {
  const bool is_combination = LossAccess::is_combination(loss);
  nested.nesting.counts.push_back(is_combination ? -1 : static_cast<std::int64_t>(loss.reduction()));
  Nested<Var>::put(is_combination ? Var(loss) : without_origin(loss), nested);
  Nested<Var>::put(loss.weight(), nested);
  if (is_combination) return;
  Nested<Var>::put(without_origin(loss.total()), nested);
  Nested<Var>::put(LossAccess::unscored(loss), nested);
}

nn::Loss Nested<nn::Loss>::take(NestedReader& reader) {
  const std::int64_t kind = reader.nested.nesting.counts[reader.count++];
  auto [value, weight] = Nested<std::pair<Var, Var>>::take(reader);
  if (kind < 0) return LossAccess::combination(value, weight);
  auto [total, unscored] = Nested<std::pair<Var, Var>>::take(reader);
  return LossAccess::make(std::move(value), std::move(total), std::move(weight), std::move(unscored),
                          static_cast<nn::Reduction>(kind));
}

}  // namespace detail

namespace nn {

using detail::LossAccess;

Loss::Loss(Var total, Var weight, Reduction reduction) {
  if (total.rank() != 0 || weight.rank() != 0 || !is_floating(total.dtype()) || weight.dtype() != total.dtype()) {
    detail::fail("a Loss's total and weight are scalars of one floating-point dtype, not {} and {}",
                 detail::describe(total), detail::describe(weight));
  }
  Var value = detail::value_of_sums(total, weight, reduction);
  *this = LossAccess::make(std::move(value), std::move(total), std::move(weight), {}, reduction);
}

Loss::Loss(const Var& combination)
    : Loss(LossAccess::combination(combination, ones_like(detail::checked_combination(combination)))) {}

Var Loss::unscored() const {
  const Var count = LossAccess::unscored(*this);
  return count.has_value() ? count : Var(Tensor::zeros({}, DType::i64));
}

std::string to_string(const Loss& loss) { return lacuna::to_string(Var(loss)); }

}  // namespace nn
}  // namespace lacuna
