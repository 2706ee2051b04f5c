#include "ops/src/neural/norm.hpp"

#include "autodiff/src/ops/neural/fused.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna {
namespace detail {
namespace {

// The inputs of both norms, which work along the last axis.
enum NormInput : std::uint8_t { x_input, weight_input, bias_input, epsilon_input, mask_input };

constexpr BackwardArity norm_arity{.gradients = 3};

void infer_norm(const Call& call, Specs& specs) {
  const TensorView& x = call[x_input];
  require_floating(x.dtype());
  if (x.rank() == 0) fail("needs an axis to work along, and a scalar has none");
  require_spec("the weight", call[weight_input], x.dtype(), x.shape().dims().back());
  require_spec("the bias", call[bias_input], x.dtype(), x.shape().dims().back());
  require_spec("epsilon", call[epsilon_input], x.dtype(), {});
  require_mask(mask_at(call, mask_input), x.shape());
  specs.push_back({x.dtype(), x.shape()});
}

kernels::Norm norm_job(bool centered, const Call& call) {
  return {centered,         call[x_input],       call[weight_input],
          call[bias_input], call[epsilon_input], mask_at(call, mask_input)};
}

template <bool Centered> void norm_backward_kernel(const Call& call, Outputs out) {
  kernels::norm_backward(norm_job(Centered, forward_call(call, norm_arity)), call[0], {*out[0], *out[1], *out[2]});
}

template <bool Centered> constexpr Op norm_op(std::string_view name, void (*gradient)(Backward&)) {
  return {
      .name = name,
      .inputs = {mask_input, mask_input + 1},
      .traits = Traits::masks_first_input,
      .saves = Saves::inputs,
      .infer = infer_norm,
      .kernel = [](const Call& call, Outputs out) { kernels::norm(norm_job(Centered, call), *out[0]); },
      .signature = "(..., n), (n), (n), (), (..., n)",
      .gradient = gradient,
      .composed = [](std::span<const Var> inputs, const Attributes&) -> VarList {
        Masked x = MaskedAccess::make(inputs[x_input], mask_at(inputs, mask_input));
        if (Centered) x -= mean(x, -1, {.keep_dims = true});
        // Any constant cancels, and this one keeps the squares from overflowing.
        const Masked peak = maximum(max(abs(detach(x)), -1, {.keep_dims = true}), 1);
        x /= peak;
        const Masked scale = rsqrt(mean(square(x), -1, {.keep_dims = true}) + inputs[epsilon_input] / peak / peak);
        return {(x * scale * inputs[weight_input] + inputs[bias_input]).zero_filled()};
      },
  };
}

extern const Op layer_norm_backward_op;
constexpr Op layer_norm_op = norm_op<true>("layer_norm", gradient_by<layer_norm_backward_op, norm_arity>);
constexpr Op layer_norm_backward_op =
    backward_op<layer_norm_op, norm_arity>("layer_norm_backward", norm_backward_kernel<true>);

extern const Op rms_norm_backward_op;
constexpr Op rms_norm_op = norm_op<false>("rms_norm", gradient_by<rms_norm_backward_op, norm_arity>);
constexpr Op rms_norm_backward_op =
    backward_op<rms_norm_op, norm_arity>("rms_norm_backward", norm_backward_kernel<false>);

// The first of the normalised axes, once the arguments are found to fit them.
int checked_first_axis(const Var& x, const Var& weight, const Var& bias, NormOptions options) {
  if (!(options.epsilon >= 0)) fail("epsilon is {}, and must not be negative", options.epsilon);
  const int first = resolve_axis(options.first_axis, x.rank());
  const Shape shape(extents(x.shape(), first, x.rank()));
  if (weight.has_value()) require_spec("the weight", VarAccess::tensor(weight), x.dtype(), shape);
  if (bias.has_value()) require_spec("the bias", VarAccess::tensor(bias), x.dtype(), shape);
  return first;
}

Masked normalise(const Op& op, const Masked& x, const Var& weight, const Var& bias, NormOptions options) {
  const Var& values = raw_values(x);
  const int first = with_context([&] { return describe_call(op.name, {values}); },
                                 [&] { return checked_first_axis(values, weight, bias, options); });
  const bool merges = first < x.rank() - 1;
  const Masked rows = merges ? flatten(x, first) : x;
  const auto as_row = [&](const Var& given, int otherwise) {
    if (!given.has_value()) return full({extent(rows, -1)}, otherwise, x.dtype());
    return merges ? flatten(given) : given;
  };
  const Var result = apply(
      op, with_mask({raw_values(rows), as_row(weight, 1), as_row(bias, 0), scalar_beside(values, options.epsilon)},
                    small_mask(rows)));
  return with_values(x, merges ? reshape(result, sizes_of(values)) : result);
}

}  // namespace

OpList norm_ops() { return {&layer_norm_op, &layer_norm_backward_op, &rms_norm_op, &rms_norm_backward_op}; }

}  // namespace detail

Masked layer_norm(const Masked& x, const Var& weight, const Var& bias, NormOptions options) {
  return detail::normalise(detail::layer_norm_op, x, weight, bias, options);
}
Var layer_norm(const Var& x, const Var& weight, const Var& bias, NormOptions options) {
  return detail::raw_values(layer_norm(Masked(x), weight, bias, options));
}

Masked rms_norm(const Masked& x, const Var& weight, NormOptions options) {
  return detail::normalise(detail::rms_norm_op, x, weight, {}, options);
}
Var rms_norm(const Var& x, const Var& weight, NormOptions options) {
  return detail::raw_values(rms_norm(Masked(x), weight, options));
}

}  // namespace lacuna
