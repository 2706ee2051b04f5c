// Activations, norms and losses.
#include "lacuna/autodiff/neural.hpp"

#include "interop/src/import/idioms.hpp"
#include "interop/src/tensorflow/families.hpp"
#include "lacuna/autodiff/products.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

int channel_axis(const Node& node) { return has_channels_last(node) ? node[0].rank() - 1 : 1; }

Var biased(const Node& node) { return node[0] + along(node[1], channel_axis(node), node[0].rank()); }

// Not `clip`, whose gradient passes at the bounds.
Var relu6(const Node& node) { return where(greater_equal(node[0], 6), 6, relu(node[0])); }

// At 0 the slope is that of the right side.
Var self_normalising(const Node& node) {
  const Var& x = node.floating(0);
  return selu_gamma * where(less(x, 0), selu_alpha * elu(x), x);
}

// Each entry is scaled by the squares of its neighbours along the last axis.
Var locally_normalised(const Node& node) {
  const Var& x = node.floating(0);
  const Var channels = positions(node, extent(x, -1));
  node.reserve({extent(x, -1), extent(x, -1)}, DType::i64);
  const Var are_near = less_equal(abs(unsqueeze(channels, 1) - channels), node.integer("depth_radius", 5));
  const Var squares = matmul(square(x), cast(are_near, x.dtype()));
  return x * pow(node.real("bias", 1) + node.real("alpha", 1) * squares, -node.real("beta", 0.5));
}

// In training mode it takes the statistics of its input, which is how Keras 2 writes a layer norm.
Var batch_normalised(const Node& node) {
  const Var& x = node.floating(0);
  const int channels = channel_axis(node);
  const double epsilon = node.real("epsilon", 1e-4);
  if (!node.flag("is_training", true)) return normalised(x, channels, node[3], node[4], epsilon, node[1], node[2]);
  Dims others;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != channels) others.push_back(axis);
  }
  const Var centre = mean(x, others);
  const Var variance = mean(square(x - along(centre, channels, x.rank())), others);
  return normalised(x, channels, centre, variance, epsilon, node[1], node[2]);
}

constexpr Converter batch_norm(std::string_view op) {
  return {op,
          batch_normalised,
          {term, weight, weight, statistic, statistic},
          "data_format=NHWC|NCHW epsilon exponential_avg_factor is_training"};
}

// These give the losses, and their gradient.
std::vector<Var> cross_entropy(const Node& node) {
  return {-sum(node[1] * log_softmax(node.floating(0)), -1), softmax(node[0]) - node[1]};
}

std::vector<Var> sparse_cross_entropy(const Node& node) {
  const Var& logits = node.floating(0);
  return {softmax_cross_entropy(logits, node[1]),
          softmax(logits) - cast(marks_at(node, node[1], extent(logits, -1), -1), logits.dtype())};
}

constexpr Converter neural_converters[] = {
    {"BiasAdd", biased, {term, weight}, "data_format=NHWC|NCHW"},
    {"Elu", floating_unary<Function::elu>, {term}},
    batch_norm("FusedBatchNorm"),
    batch_norm("FusedBatchNormV2"),
    batch_norm("FusedBatchNormV3"),
    {"LeakyRelu",
     [](const Node& node) { return leaky_relu(node.floating(0), node.real("alpha", 0.2)); },
     {term},
     "alpha"},
    {"LogSoftmax", [](const Node& node) { return log_softmax(node.floating(0)); }, {term}},
    {"LRN", locally_normalised, {term}, "alpha beta bias depth_radius"},
    {"Relu6", relu6, {term}},
    {"Selu", self_normalising, {term}},
    {"Softmax", [](const Node& node) { return softmax(node.floating(0)); }, {term}},
    {"SoftmaxCrossEntropyWithLogits", cross_entropy, {term, setting}},
    {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy, {term, setting}},
};

}  // namespace

Family tensorflow_neural() { return neural_converters; }

}  // namespace lacuna::interop::importing
