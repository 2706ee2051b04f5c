#pragma once

#include "lacuna/autodiff/detail/control.hpp"
#include "lacuna/nn/detail/columns.hpp"

namespace lacuna::nn {

/// Options for `predict`.
struct PredictOptions {
  /// It changes the memory that is needed, and the result only by rounding.
  std::int64_t batch_size = 128;
};

}  // namespace lacuna::nn

namespace lacuna::detail {
NestedValues predict_nested(const nn::Dataset& data, const std::function<NestedValues(const nn::Dataset&)>& model,
                            nn::PredictOptions options);
}

namespace lacuna::nn {

/// The model's results for all the data, in order, from compiled batches in evaluation mode. The model takes the
/// columns as an Objective does. It gives a Var, a Masked or a tuple of them, whose first axis counts the samples.
template <detail::TakesColumns Model> auto predict(const Dataset& data, Model model, PredictOptions options = {}) {
  const auto call = [&](const Dataset& batch) {
    return detail::call_on_columns("predict: the model", model, batch, Mode::evaluation);
  };
  using Given = detail::Carried<decltype(call(data))>;
  const auto flat = [&](const Dataset& batch) {
    return detail::flatten_as<Given>(call(batch), detail::MaskForm::whole_if_any);
  };
  return detail::unflatten<Given>(detail::predict_nested(data, flat, options));
}

}  // namespace lacuna::nn
