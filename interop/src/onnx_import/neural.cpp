// Activations, norms and losses.
#include "lacuna/autodiff/neural.hpp"

#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

// Not `clip`, whose gradient passes at the bounds, where PyTorch's does not.
Var hard_sigmoid(const Var& x, double slope, double offset) {
  const Var line = slope * x + offset;
  return where(greater_equal(line, 1), 1, relu(line));
}

template <Var (*Softmax)(const Var&, const Axes&)> Var shares(const Node& node) {
  const Var& x = node.floating(0);
  if (node.opset() >= 13) return Softmax(x, node.axis("axis", -1));
  // It used to take the axis together with all that follow it.
  const int axis = detail::resolve_axis(node.axis("axis", 1), x.rank());
  if (axis == x.rank() - 1) return Softmax(x, -1);
  return reshape(Softmax(flatten(x, axis), -1), list_of(sizes_of(x)));
}

Var first_largest(const Var& x, const Axes& axis) {
  const Var largest = equal(x, max(x, axis, {.keep_dims = true}));
  return cast(logical_and(largest, equal(cumsum(cast(largest, DType::i64), axis), 1)), x.dtype());
}

Var continuous_elu(const Node& node) {
  const double alpha = node.real("alpha", 1);
  const Var is_above = greater(node.floating(0), 0);
  return where(is_above, node[0], alpha * expm1(where(is_above, 0, node[0]) / alpha));
}

Var shrunk(const Node& node) {
  const Var x = is_floating(node[0].dtype()) ? node[0] : cast(node[0], DType::f64);
  const double bound = node.real("lambd", 0.5);
  const double bias = node.real("bias", 0);
  return cast(where(less(x, -bound), x + bias, where(greater(x, bound), x - bias, 0)), node[0].dtype());
}

std::vector<Var> dropout_at_rest(const Node& node) {
  if (node.has_input(2) && node.constant(2, "a training_mode").item<bool>()) node.refuse("in training mode");
  if (!node.wants_output(1)) return {node[0]};
  return {node[0], ones(list_of(sizes_of(node[0])), node.opset() >= 10 ? DType::boolean : node[0].dtype())};
}

Var batch_normalised(const Node& node) {
  // Before opset 14, the further outputs are all that tells of it.
  for (int output = 1; output < node.output_count(); ++output) {
    if (node.wants_output(output)) node.refuse("in training mode");
  }
  const int channels = node[0].rank() == 1 ? 0 : 1;
  return normalised(node.floating(0), channels, node[3], node[4], node.real("epsilon", 1e-5), node[1], node[2]);
}

Var instance_normalised(const Node& node) {
  const Var plain = layer_norm(node.floating(0), {}, {}, {.epsilon = node.real("epsilon", 1e-5), .first_axis = 2});
  return plain * along(node[1], 1, plain.rank()) + along(node[2], 1, plain.rank());
}

std::vector<Var> layer_normalised(const Node& node) {
  const Var& x = node.floating(0);
  const NormOptions options{node.real("epsilon", 1e-5), detail::resolve_axis(node.axis("axis", -1), x.rank())};
  const Var bias = node.optional(2);
  const Shape row(detail::extents(x.shape(), options.first_axis, x.rank()));
  std::vector<Var> results;
  if (node[1].shape() == row && (!bias.has_value() || bias.shape() == row)) {
    results.push_back(layer_norm(x, node[1], bias, options));
  } else {
    const Var scaled = layer_norm(x, {}, {}, options) * node[1];
    results.push_back(bias.has_value() ? scaled + bias : scaled);
  }
  if (node.output_count() == 1) return results;
  Dims axes;
  for (int axis = options.first_axis; axis < x.rank(); ++axis) axes.push_back(axis);
  const Var centre = mean(x, axes, {.keep_dims = true});
  results.push_back(cast(centre, DType::f32));
  results.push_back(cast(rsqrt(mean(square(x - centre), axes, {.keep_dims = true}) + options.epsilon), DType::f32));
  return results;
}

// The loss of `log_shares` [batch, classes, ...], with labels in input 1 and the classes' weights in input 2.
Var likelihood_loss(const Node& node, const Var& log_shares) {
  const Var labels = cast(node[1], DType::i64);
  const Var counts = node.has("ignore_index") ? not_equal(labels, node.integer("ignore_index")) : equal(labels, labels);
  const Var classes = where(counts, labels, 0);
  const Var picked = squeeze(take_along_axis(log_shares, unsqueeze(classes, 1), 1), 1);
  const Var weights = node.has_input(2) ? where(counts, take(node[2], classes), 0) : cast(counts, picked.dtype());
  Var losses = where(counts, -picked * weights, 0);
  const std::string_view reduction = node.text("reduction", "mean");
  if (reduction == "none") return losses;
  return reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

std::vector<Var> cross_entropy_loss(const Node& node) {
  const Var log_shares = log_softmax(node.floating(0), 1);
  return {likelihood_loss(node, log_shares), log_shares};
}

constexpr std::string_view loss_attributes = "ignore_index reduction=mean|none|sum";

constexpr Converter neural_converters[] = {
    {"BatchNormalization",
     batch_normalised,
     {term, weight, weight, statistic, statistic},
     "epsilon momentum spatial=1 training_mode=0"},
    {"Celu", continuous_elu, {term}, "alpha"},
    {"Dropout", dropout_at_rest, {term, setting, setting}, "ratio seed"},
    {"Elu", [](const Node& node) { return scaled_elu(node.floating(0), node.real("alpha", 1), 1); }, {term}, "alpha"},
    {"Gelu",
     [](const Node& node) {
       return node.text("approximate", "none") == "tanh" ? gelu_tanh(node.floating(0)) : gelu(node.floating(0));
     },
     {term},
     "approximate=none|tanh"},
    {"Hardmax", shares<first_largest>, {setting}, "axis"},
    {"HardSigmoid",
     [](const Node& node) { return hard_sigmoid(node.floating(0), node.real("alpha", 0.2), node.real("beta", 0.5)); },
     {term},
     "alpha beta"},
    {"HardSwish", [](const Node& node) { return node[0] * hard_sigmoid(node.floating(0), 1.0 / 6, 0.5); }, {term}},
    {"InstanceNormalization", instance_normalised, {term, weight, weight}, "epsilon"},
    {"LayerNormalization", layer_normalised, {term, weight, weight}, "axis epsilon stash_type=1"},
    {"LeakyRelu",
     [](const Node& node) { return leaky_relu(node.floating(0), node.real("alpha", 0.01)); },
     {term},
     "alpha"},
    {"LogSoftmax", shares<log_softmax>, {term}, "axis"},
    {"Mish", [](const Node& node) { return node[0] * tanh(softplus(node.floating(0))); }, {term}},
    {"NegativeLogLikelihoodLoss",
     [](const Node& node) { return likelihood_loss(node, node.floating(0)); },
     {term, setting, setting},
     loss_attributes},
    {"PRelu", [](const Node& node) { return where(greater(node[0], 0), node[0], node[1] * node[0]); }, {term, weight}},
    {"Selu",
     [](const Node& node) {
       return scaled_elu(node.floating(0), node.real("alpha", selu_alpha), node.real("gamma", selu_gamma));
     },
     {term},
     "alpha gamma"},
    {"Shrink", shrunk, {term}, "bias lambd"},
    {"Softmax", shares<softmax>, {term}, "axis"},
    {"SoftmaxCrossEntropyLoss", cross_entropy_loss, {term, setting, setting}, loss_attributes},
    {"Swish",
     [](const Node& node) { return node[0] * sigmoid(node.real("alpha", 1) * node.floating(0)); },
     {term},
     "alpha"},
    {"ThresholdedRelu",
     [](const Node& node) { return where(greater(node.floating(0), node.real("alpha", 1)), node[0], 0); },
     {term},
     "alpha"},
};

}  // namespace

Family onnx_neural() { return neural_converters; }

}  // namespace lacuna::interop::importing
