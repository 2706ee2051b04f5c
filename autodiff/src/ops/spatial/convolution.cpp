// Convolution, its transpose and its weight gradient, which are each other's gradients.
#include "ops/src/spatial/convolution.hpp"

#include "autodiff/src/ops/integer_lists.hpp"
#include "autodiff/src/ops/masks.hpp"
#include "autodiff/src/ops/spatial/convolution.hpp"
#include "autodiff/src/ops/spatial/own_windows.hpp"
#include "autodiff/src/ops/spatial/validity.hpp"
#include "autodiff/src/ops/spatial/volumes.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/reductions.hpp"

namespace lacuna {
namespace detail {
namespace {

VarList weight_gradient(const Var& images, const Var& responses, const ConvSettings& settings, const Integers& window);

std::int64_t channels_of(const TensorView& x) {
  if (x.rank() < 3) fail("needs images (..., C, H, W), not the shape {}", x.shape());
  return x.shape().dims()[x.rank() - 3];
}

// The channels in each group.
std::int64_t in_one_group(std::int64_t groups, std::int64_t channels) {
  if (groups < 1) fail("channels cannot be cut into {} groups", groups);
  if (channels == any_size) return any_size;
  if (channels % groups != 0) fail("{} channels cannot be cut into {} groups", channels, groups);
  return channels / groups;
}

void require_one_dtype(const Call& call) {
  for (const TensorView* input : call.inputs) require_same_dtype(input->dtype(), call[0].dtype());
  require_floating(call[0].dtype());
}

// For the inputs x, weight and perhaps bias: the channels that a convolution takes and gives.
struct Channels {
  Channels(const Call& call, std::int64_t groups) {
    require_one_dtype(call);
    if (call[1].rank() != 4) fail("the weight must have two axes of channels and then the window's");
    responses = call[1].shape().dims()[0];
    in_one_group(groups, responses);
    images = multiply_extents(call[1].shape().dims()[1], groups);
  }

  std::int64_t images, responses;
};

Spec result_spec(const Call& call, std::int64_t takes, std::int64_t gives, Dims extents) {
  if (!extents_agree(channels_of(call[0]), takes)) {
    fail("the input has {} channels and the weight takes {}", channels_of(call[0]), takes);
  }
  if (call.count() > 2 && !shapes_agree(call[2].shape(), {gives}))
    fail("the bias must have the shape {}", Shape{gives});
  extents[extents.size() - 3] = gives;
  return {call[0].dtype(), std::move(extents)};
}

const TensorView* bias_of(const Call& call) { return call.count() > 2 ? &call[2] : nullptr; }

// The gradient of a bias, where no kernel gives it on the way.
void give_bias(Backward& rule) {
  if (rule.input_count() < 3 || !rule.needs(2)) return;
  Dims others = axis_range(rule.upstream().rank() - 3);
  others.append(Dims{-2, -1});
  rule.give(2, sum(rule.upstream(), others));
}

kernels::Convolution forward_form(const Call& call) {
  const auto& settings = call.attributes.as<ConvSettings>();
  return {windows_over(plane_extents(call[0]), plane_extents(call[1]), settings), settings.groups};
}

void convolution_gradient(Backward& rule) {
  const auto& settings = rule.attributes().as<ConvSettings>();
  const Var& g = rule.upstream();
  if (rule.needs(0)) rule.give(0, convolve_transposed(g, rule.input(1), {}, settings, plane_of(rule.sizes(0))));
  if (!rule.needs(1)) return give_bias(rule);
  const VarList gradients = weight_gradient(rule.input(0), g, settings, plane_of(rule.sizes(1)));
  rule.give(1, gradients[0]);
  if (rule.input_count() > 2) rule.give(2, gradients[1]);
}

// Each call arranges the weights anew, so images go a few at a time only if the weights are small beside one.
unsigned image_by_image(const Call& call) {
  return call[0].rank() > 3 && 4 * call[1].size() * call[0].shape()[0] <= call[0].size() ? 1 : 0;
}

constexpr Op convolution_op{
    .name = "conv2d",
    .inputs = {2, 3},
    .attributes = defaults<ConvSettings>,
    .saves = Saves::partners,
    .infer =
        [](const Call& call, Specs& results) {
          const Channels channels(call, call.attributes.as<ConvSettings>().groups);
          results.push_back(result_spec(call, channels.images, channels.responses,
                                        shape_of_windows(call[0], forward_form(call).windows)));
        },
    .kernel = [](const Call& call,
                 Outputs out) { kernels::convolve(forward_form(call), call[0], call[1], bias_of(call), *out[0]); },
    .row_inputs = image_by_image,
    .signature = "(..., c, h, w), (o, i, p, q), (b)",
    .gradient = convolution_gradient,
};

kernels::Convolution transposed_form(const Call& call) {
  const auto& settings = call.attributes.as<TransposedConvSettings>();
  return {windows_behind(call[0], numbers_in(settings.size), plane_extents(call[1]), settings), settings.groups};
}

void transposed_gradient(Backward& rule) {
  const auto& settings = rule.attributes().as<TransposedConvSettings>();
  const Var& g = rule.upstream();
  if (rule.needs(0)) rule.give(0, convolve(g, rule.input(1), {}, settings));
  if (rule.needs(1)) rule.give(1, weight_gradient(g, rule.input(0), settings, plane_of(rule.sizes(1)))[0]);
  give_bias(rule);
}

constexpr Op transposed_op{
    .name = "conv_transpose2d",
    .inputs = {2, 3},
    .attributes = defaults<TransposedConvSettings>,
    .saves = Saves::partners,
    .infer =
        [](const Call& call, Specs& results) {
          const Channels channels(call, call.attributes.as<TransposedConvSettings>().groups);
          results.push_back(result_spec(call, channels.responses, channels.images,
                                        shape_of_cells(call[0], transposed_form(call).windows)));
        },
    .kernel =
        [](const Call& call, Outputs out) {
          kernels::convolve_transposed(transposed_form(call), call[0], call[1], bias_of(call), *out[0]);
        },
    .row_inputs = image_by_image,
    .signature = "(..., c, h, w), (o, i, p, q), (b)",
    .gradient = transposed_gradient,
};

kernels::Convolution weight_form(const Call& call) {
  const auto& settings = call.attributes.as<WeightGradientSettings>();
  return {windows_behind(call[1], plane_extents(call[0]), numbers_in(settings.window), settings), settings.groups};
}

void infer_weight_gradient(const Call& call, Specs& results) {
  require_one_dtype(call);
  const auto [windows, groups] = weight_form(call);
  const std::int64_t inputs = in_one_group(groups, channels_of(call[0]));
  const std::int64_t outputs = channels_of(call[1]);
  in_one_group(groups, outputs);
  const auto batch = [](const TensorView& x) { return Shape(extents(x.shape(), 0, x.rank() - 3)); };
  if (!shapes_agree(batch(call[0]), batch(call[1]))) fail("the images and the responses have different leading axes");
  results.push_back({call[0].dtype(), {outputs, inputs, windows.rows.taps, windows.columns.taps}});
  results.push_back({call[0].dtype(), {outputs}});
}

void gradient_of_weight_gradient(Backward& rule) {
  const auto& settings = rule.attributes().as<WeightGradientSettings>();
  const Var& weight = rule.upstream(0);
  const Var& bias = rule.upstream(1);
  if (!weight.has_value()) return rule.give(1, broadcast_to(unsqueeze(bias, {1, 2}), rule.sizes(1)));
  if (rule.needs(0)) {
    rule.give(0, convolve_transposed(rule.input(1), weight, {}, settings, plane_of(rule.sizes(0))));
  }
  if (rule.needs(1)) rule.give(1, convolve(rule.input(0), weight, bias, settings));
}

// From images and the gradient of their responses, the gradients of the weight and of the bias.
constexpr Op weight_gradient_op{
    .name = "conv2d_weight_gradient",
    .inputs = {2},
    .attributes = defaults<WeightGradientSettings>,
    .saves = Saves::partners,
    .infer = infer_weight_gradient,
    .kernel =
        [](const Call& call, Outputs out) {
          kernels::convolution_weight_gradient(weight_form(call), call[0], call[1], *out[0], *out[1]);
        },
    .gradient = gradient_of_weight_gradient,
};

Var apply_with_bias(const Op& op, const Var& x, const Var& weight, const Var& bias, const Attributes& attributes) {
  return bias.has_value() ? apply(op, {x, weight, bias}, attributes) : apply(op, {x, weight}, attributes);
}

VarList weight_gradient(const Var& images, const Var& responses, const ConvSettings& settings, const Integers& window) {
  return apply_all(weight_gradient_op, {images, responses}, WeightGradientSettings{settings, window});
}

ConvSettings settings_of(const ConvOptions& options, int axes = 2) {
  return {geometry_of(axes == 2 ? "conv2d" : "conv3d", axes, options.stride, options.dilation, options.padding),
          options.groups};
}

ConvSettings settings_of(const ConvTransposeOptions& options, int axes = 2) {
  const std::string_view op = axes == 2 ? "conv_transpose2d" : "conv_transpose3d";
  ConvSettings settings{geometry_of(op, axes, options.stride, options.dilation, options.padding), options.groups};
  const Dims added = for_each_axis(op, "output padding", axes, options.output_padding, 0);
  if (options.padding.rule() != Padding::given && added != Dims(axes, 0)) {
    fail("{}: the output padding {} does not go with `same`; give the padding in cells", op, list_text(added));
  }
  Dims cut = numbers_in(settings.padding);
  for (int axis = 0; axis < axes; ++axis) cut[axes + axis] -= added[axis];
  settings.padding = cut;
  return settings;
}

template <class Options> using Convolution = Var (*)(const Var&, const Var&, const Var&, const Options&);

// For each output channel, whether `flags` is true in any channel of its group.
template <class Options>
Var any_in_group(Convolution<Options> convolution, const Var& flags, const Var& weight, std::int64_t groups) {
  const int axes = weight.rank() - 2;
  if (flags.shape().dims()[flags.rank() - axes - 1] == 1) return flags;
  const Var numbers = cast(flags, DType::f32);
  if (groups == 1) return greater(sum(numbers, -axes - 1, {.keep_dims = true}), 0);
  const Var all_ones = ones(joined(picked(sizes_of(weight), {0, 1}), Dims(axes, 1)));
  return greater(convolution(numbers, all_ones, {}, {.groups = groups}), 0);
}

template <class Options>
Masked convolve_masked(Convolution<Options> convolution, int axes, const Masked& x, const Var& weight, const Var& bias,
                       Options options) {
  if (!has_mask(x)) return with_values(x, convolution(raw_values(x), weight, bias, options));
  constexpr bool transposed = std::same_as<Options, ConvTransposeOptions>;
  const bool fits = options.valid_where == ValidWhere::fits;
  // The convolution is the one to say what is wrong with its operands, so it goes first where it can.
  Var values;
  if (!fits || x.rank() <= axes || weight.rank() != axes + 2)
    values = convolution(x.zero_filled(), weight, bias, options);

  const WindowGeometry geometry = settings_of(options, axes);
  const WindowShape windows{{geometry, picked(sizes_of(weight), axes == 2 ? Dims{2, 3} : Dims{2, 3, 4})}, transposed};
  const Var mask = mask_along(x, last_axes(axes));
  const auto in_any_channel = [&](const Var& flags) {
    return any_in_group(convolution, flags, weight, options.groups);
  };
  Var valid;
  if (fits) {
    const OwnWindows own(max(mask, -axes - 1, {.keep_dims = true}), windows);
    if (own.need_aligning()) options.padding = 0;
    values = convolution((own.need_aligning() ? own.aligned(x) : x).zero_filled(), weight, bias, options);
    valid = own.valid_outputs(in_any_channel(mask), values);
  } else {
    const Var all_valid =
        options.valid_where == ValidWhere::all ? logical_not(in_any_channel(logical_not(mask))) : Var();
    valid = valid_outputs(in_any_channel(mask), all_valid, windows, options.valid_where);
  }
  return MaskedAccess::make(std::move(values), std::move(valid), MaskedAccess::names(x));
}

template <class X, class Options>
X convolve_signal(X (*convolution)(const X&, const Var&, const Var&, const Options&), std::string_view op, const X& x,
                  const Var& weight, const Var& bias, Options options) {
  if (x.rank() < 2 || weight.rank() != 3) {
    fail("{}: needs signals (..., C, L) and a weight of rank 3, not {} and {}", op, x.shape(), describe(weight));
  }
  if constexpr (std::same_as<Options, ConvTransposeOptions>) {
    options.output_padding = for_one_row(op, options.output_padding, 0);
  }
  return as_one_row(op, x, [&](const X& row) {
    return convolution(row, unsqueeze(weight, -2), bias, options_for_one_row(op, options));
  });
}

}  // namespace

Var convolve(const Var& images, const Var& weight, const Var& bias, const ConvSettings& settings) {
  return apply_with_bias(convolution_op, images, weight, bias, settings);
}

Var convolve_transposed(const Var& responses, const Var& weight, const Var& bias, const ConvSettings& settings,
                        const Integers& image_size) {
  return apply_with_bias(transposed_op, responses, weight, bias, TransposedConvSettings{settings, image_size});
}

OpList convolution_ops() { return {&convolution_op, &transposed_op, &weight_gradient_op}; }

}  // namespace detail

Var conv2d(const Var& x, const Var& weight, const Var& bias, const ConvOptions& options) {
  return detail::convolve(x, weight, bias, detail::settings_of(options));
}

Masked conv2d(const Masked& x, const Var& weight, const Var& bias, const ConvOptions& options) {
  return detail::convolve_masked<ConvOptions>(conv2d, 2, x, weight, bias, options);
}

Var conv_transpose2d(const Var& x, const Var& weight, const Var& bias, const ConvTransposeOptions& options) {
  return detail::convolve_transposed(x, weight, bias, detail::settings_of(options), {});
}

Masked conv_transpose2d(const Masked& x, const Var& weight, const Var& bias, const ConvTransposeOptions& options) {
  return detail::convolve_masked<ConvTransposeOptions>(conv_transpose2d, 2, x, weight, bias, options);
}

Var conv3d(const Var& x, const Var& weight, const Var& bias, const ConvOptions& options) {
  return detail::convolve_volumes(x, weight, bias, detail::settings_of(options, 3));
}

Masked conv3d(const Masked& x, const Var& weight, const Var& bias, const ConvOptions& options) {
  return detail::convolve_masked<ConvOptions>(conv3d, 3, x, weight, bias, options);
}

Var conv_transpose3d(const Var& x, const Var& weight, const Var& bias, const ConvTransposeOptions& options) {
  return detail::convolve_volumes_transposed(x, weight, bias, detail::settings_of(options, 3));
}

Masked conv_transpose3d(const Masked& x, const Var& weight, const Var& bias, const ConvTransposeOptions& options) {
  return detail::convolve_masked<ConvTransposeOptions>(conv_transpose3d, 3, x, weight, bias, options);
}

Var conv1d(const Var& x, const Var& weight, const Var& bias, const ConvOptions& options) {
  return detail::convolve_signal<Var>(conv2d, "conv1d", x, weight, bias, options);
}

Masked conv1d(const Masked& x, const Var& weight, const Var& bias, const ConvOptions& options) {
  return detail::convolve_signal<Masked>(conv2d, "conv1d", x, weight, bias, options);
}

Var conv_transpose1d(const Var& x, const Var& weight, const Var& bias, const ConvTransposeOptions& options) {
  return detail::convolve_signal<Var>(conv_transpose2d, "conv_transpose1d", x, weight, bias, options);
}

Masked conv_transpose1d(const Masked& x, const Var& weight, const Var& bias, const ConvTransposeOptions& options) {
  return detail::convolve_signal<Masked>(conv_transpose2d, "conv_transpose1d", x, weight, bias, options);
}

}  // namespace lacuna
