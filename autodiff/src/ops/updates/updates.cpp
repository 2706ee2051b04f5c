#include "autodiff/src/ops/updates/updates.hpp"

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/updates/adam.hpp"

namespace lacuna::detail {
namespace {

// The op's inputs, of which the first four are its outputs too, and the entries of its settings.
struct In {
  enum : std::uint8_t { weights, first_moment, second_moment, steps, gradient, rate, settings, count };
};
struct Setting {
  enum : std::uint8_t { beta1, beta2, epsilon, coupled_decay, decoupled_decay, count };
};

void require_type(std::string_view role, const TensorView& input, DType dtype, const Shape& shape) {
  if (input.dtype() == dtype && shapes_agree(input.shape(), shape)) return;
  fail("the {} must be {}{}, not {}", role, dtype, shape, type_text(input));
}

void infer_adam(const Call& call, Specs& results) {
  const Shape scalar;
  const Shape settings_shape{int{Setting::count}};
  const DType dtype = call[In::weights].dtype();
  const Shape& shape = call[In::weights].shape();
  require_floating(dtype);
  require_type("first moment", call[In::first_moment], dtype, shape);
  require_type("second moment", call[In::second_moment], dtype, shape);
  require_type("step count", call[In::steps], DType::i64, scalar);
  require_type("gradient", call[In::gradient], dtype, shape);
  require_type("rate", call[In::rate], DType::f64, scalar);
  require_type("settings", call[In::settings], DType::f64, settings_shape);
  for (int i = In::weights; i <= In::steps; ++i) results.push_back({call[i].dtype(), call[i].shape()});
}

void run_adam(const Call& call, Outputs outputs) {
  const kernels::Packed weights(call[In::weights]);
  const kernels::Packed gradient(call[In::gradient]);
  const kernels::Packed first_moment(call[In::first_moment]);
  const kernels::Packed second_moment(call[In::second_moment]);
  const auto setting = [&list = call[In::settings]](int entry) {
    return list.data<double>()[entry * list.strides()[0]];
  };
  // Unsigned, since a count from a file may be the largest that there is.
  const auto step = static_cast<std::int64_t>(*call[In::steps].data<std::int64_t>() + std::uint64_t{1});
  *outputs[In::steps]->data<std::int64_t>() = step;
  kernels::run(kernels::AdamJob{
      .dtype = call[In::weights].dtype(),
      .count = call[In::weights].size(),
      .weights = weights.bytes(),
      .gradient = gradient.bytes(),
      .first_moment = first_moment.bytes(),
      .second_moment = second_moment.bytes(),
      .new_weights = outputs[In::weights]->bytes(),
      .new_first_moment = outputs[In::first_moment]->bytes(),
      .new_second_moment = outputs[In::second_moment]->bytes(),
      .step = step,
      .rate = *call[In::rate].data<double>(),
      .beta1 = setting(Setting::beta1),
      .beta2 = setting(Setting::beta2),
      .epsilon = setting(Setting::epsilon),
      .coupled_decay = setting(Setting::coupled_decay),
      .decoupled_decay = setting(Setting::decoupled_decay),
  });
}

VarList composed_adam(std::span<const Var> inputs, const Attributes& /*attributes*/) {
  const Var& weights = inputs[In::weights];
  const Var& rate = inputs[In::rate];
  const auto setting = [&](int entry) { return inputs[In::settings](entry); };
  const auto narrow = [&](const Var& scalar) { return cast(scalar, weights.dtype()); };
  const auto average = [&](const Var& old, const Var& latest, const Var& beta) {
    return without_subnormals(narrow(beta) * old + narrow(1 - beta) * latest);
  };
  const Var steps = inputs[In::steps] + 1;
  const auto unbiased = [&](const Var& moment, const Var& beta) {
    return moment / narrow(1 - pow(beta, cast(steps, DType::f64)));
  };

  const Var gradient = squarable(inputs[In::gradient] + narrow(setting(Setting::coupled_decay)) * weights);
  const Var first = average(inputs[In::first_moment], gradient, setting(Setting::beta1));
  const Var second = average(inputs[In::second_moment], square(gradient), setting(Setting::beta2));
  const Var direction = unbiased(first, setting(Setting::beta1)) /
                        (sqrt(unbiased(second, setting(Setting::beta2))) + narrow(setting(Setting::epsilon)));
  const Var kept = weights * narrow(1 - rate * setting(Setting::decoupled_decay));
  return {without_subnormals(kept - narrow(rate) * direction), first, second, steps};
}

}  // namespace

const Op adam_update_op{
    .name = "adam_update",
    .inputs = {In::count},
    .traits = Traits::may_rewrite,
    .saves = Saves::inputs,
    .infer = infer_adam,
    .kernel = run_adam,
    .composed = composed_adam,
};

OpList update_ops() { return {&adam_update_op}; }

Var without_subnormals(const Var& x) {
  const double least = dispatch_floating(x.dtype(), []<class T>() -> double { return std::numeric_limits<T>::min(); });
  return where(less(abs(x), least), 0, x);
}

double largest_squarable(DType dtype) { return kernels::largest_gradient(dtype); }

Var squarable(const Var& gradient) {
  const double limit = largest_squarable(gradient.dtype());
  return where(is_finite(gradient), clip(gradient, -limit, limit), gradient);
}

Var to_var(const AdamSettings& settings) {
  return Tensor::from<double>(
      {settings.beta1, settings.beta2, settings.epsilon, settings.coupled_decay, settings.decoupled_decay},
      {int{Setting::count}});
}

AdamState adam_update(const AdamState& state, const Var& gradient, const Var& rate, const Var& settings) {
  VarList next = apply_all(
      adam_update_op, {state.weights, state.first_moment, state.second_moment, state.steps, gradient, rate, settings});
  return {std::move(next[In::weights]), std::move(next[In::first_moment]), std::move(next[In::second_moment]),
          std::move(next[In::steps])};
}

}  // namespace lacuna::detail
