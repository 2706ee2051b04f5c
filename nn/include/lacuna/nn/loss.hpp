#pragma once

#include <cstdint>
#include <string>

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/detail/nested_values.hpp"

namespace lacuna::detail {
struct LossAccess;
}

namespace lacuna::nn {

/// How the terms of a loss, each times its weight, become its value. Hidden terms count for nothing.
enum class Reduction : std::uint8_t {
  none,          ///< The terms themselves, with 0 for a hidden one.
  sum,           ///< Their sum.
  mean,          ///< Their sum over the sum of their weights.
  mean_nonzero,  ///< Their sum over the number of them whose weight is not zero.
};

/// The value of a loss, to which it converts, with the two sums behind it. Those add up over batches and ranks, as
/// means do not. With nothing valid, all three are 0 and so is the gradient.
///
/// Arithmetic on losses gives a Var, which remembers them. So a linear combination, such as `a + 2 * b + penalty`, adds
/// up just as exactly in `fit`, `evaluate` and an Accumulator.
class Loss {
 public:
  /// Holds nothing; any use but assignment throws.
  Loss() = default;
  /// From two scalars of one floating-point dtype. A mean is `total / weight`; any other value is `total`.
  Loss(Var total, Var weight, Reduction reduction = Reduction::mean);
  /// A floating-point scalar, such as a sum of losses, where a Loss is needed: `Outcome{Loss(a + b), metrics}`. Its
  /// total is its value and its weight is 1, and each loss in it still adds up by its own.
  explicit Loss(const Var& combination);

  /// A scalar, or for `Reduction::none` the terms.
  operator Var() const { return value_; }
  /// The value as a number.
  template <Element T = double> T item() const { return value_.item<T>(); }

  /// The sum of the valid terms, each times its weight.
  const Var& total() const { return total_; }
  /// The sum of their weights, which without weights is their number. For `mean_nonzero`, what it divides by.
  const Var& weight() const { return weight_; }
  /// How the value came from the terms.
  Reduction reduction() const { return reduction_; }
  /// The number, as an i64 scalar, of valid entries of a Masked target that were left out because the prediction is
  /// hidden there. A model that should predict them needs a plain prediction, as from `model(x.zero_filled())`.
  /// For a combination, it is the most that any one loss in it left out.
  Var unscored() const;

 private:
  friend struct detail::LossAccess;

  Var value_;
  Var total_;
  Var weight_;
  Var unscored_;  // It has no value if there can be none.
  Reduction reduction_ = Reduction::mean;
  bool is_combination_ = false;
};

/// The value, as NumPy prints it.
std::string to_string(const Loss& loss);

/// Adds up the losses of several batches and divides once, at the end, so that the result is that of one batch of them
/// all, however unequal their valid counts. Every batch gives the same kind of loss. It works inside `compile`.
class Accumulator {
 public:
  /// Adds a batch's total and weight, as for an epoch's metric.
  void add(const Loss& loss);
  /// The same for each loss in a linear combination. What else is added in, such as a penalty, is averaged over the
  /// batches. So is anything that is not linear in its losses, which a line on `stderr` says once. A sum is added up
  /// as it is scaled, so for a mean over the samples give `Loss(sum, samples)`, not `sum / samples`.
  void add(const Var& combination) { add(Loss(combination)); }
  /// Adds them, and by a backward pass the gradients of the total.
  void backward(const Loss& loss);
  /// The same, by one pass for each loss in the combination and one for the rest.
  void backward(const Var& combination) { backward(Loss(combination)); }

  /// The loss of all the batches, as a constant. Throws if there are none.
  Loss loss() const;
  /// The gradients of that loss. Throws unless every batch came through `backward`.
  Gradients gradients() const;

 private:
  // Of one loss, or of the rest of a combination.
  struct Sums {
    Var total;  // This and the weight are f64, so that a long epoch does not drift.
    Var weight;
    Reduction reduction;
    Gradients gradients;
  };

  void include(const Loss& loss, bool differentiates);

  detail::SmallVector<Sums, 1> sums_;
  Var unscored_;
  DType dtype_ = DType::f32;
  std::int64_t batches_without_gradients_ = 0;
};

}  // namespace lacuna::nn

template <> struct lacuna::detail::Nested<lacuna::nn::Loss> {
  static void put(const nn::Loss& loss, NestedValues& nested);
  static nn::Loss take(NestedReader& reader);
};

template <> struct fmt::formatter<lacuna::nn::Loss> : lacuna::detail::ToStringFormatter {};
