#pragma once

#include <lacuna/lacuna.hpp>
#include <tuple>

// The eight workloads, which peer_torch.py defines. Each has the `inputs` that it takes from a batch, and a `loss`.
namespace lacuna::workloads {

/// The targets under their mask, if the batch has one.
inline Masked targets(const NamedTensors& batch) {
  return batch.contains("mask") ? Masked(batch.at("y"), batch.at("mask")) : Masked(batch.at("y"));
}

struct Supervised {
  static std::tuple<Var, Masked> inputs(const NamedTensors& batch) { return {batch.at("x"), targets(batch)}; }
};

struct OpChain {
  Parameter w;

  static std::tuple<Var> inputs(const NamedTensors& batch) { return {batch.at("x")}; }

  Var loss(const Var& x) const {
    Var h = x;
    for (int i = 0; i < 100; ++i) h = tanh(h * w + x);
    return sum(h);
  }
};

struct TinyMlp : Supervised {
  nn::Linear fc1, fc2, fc3;

  explicit TinyMlp(const nn::Scope& scope)
      : fc1(scope / "fc1", 16, 32), fc2(scope / "fc2", 32, 32), fc3(scope / "fc3", 32, 4) {}

  Var loss(const Var& x, const Masked& y) const { return nn::mse_loss(fc3(tanh(fc2(tanh(fc1(x))))), y); }
};

struct Mlp : Supervised {
  nn::Linear fc1, fc2, fc3;

  explicit Mlp(const nn::Scope& scope)
      : fc1(scope / "fc1", 784, 256), fc2(scope / "fc2", 256, 128), fc3(scope / "fc3", 128, 10) {}

  Var loss(const Var& x, const Masked& y) const { return nn::cross_entropy(fc3(relu(fc2(relu(fc1(x))))), y); }
};

struct Cnn : Supervised {
  nn::Conv2d conv1, conv2;
  nn::Linear fc;

  explicit Cnn(const nn::Scope& scope)
      : conv1(scope / "conv1", 1, 16, 3, {.padding = 1}),
        conv2(scope / "conv2", 16, 32, 3, {.padding = 1}),
        fc(scope / "fc", 32 * 7 * 7, 10) {}

  nn::Loss loss(const Var& x, const Masked& y) const {
    Var h = max_pool2d(relu(conv1(x)), 2);
    h = max_pool2d(relu(conv2(h)), 2);
    return nn::cross_entropy(fc(flatten(h, 1)), y);
  }
};

struct Gru : Supervised {
  nn::Gru gru;
  nn::Linear head;

  explicit Gru(const nn::Scope& scope) : gru(scope / "gru", 12, 64), head(scope / "head", 64, 12) {}

  Var loss(const Var& x, const Masked& y) const { return nn::mse_loss(head(gru(x)), y); }
};

struct Transformer : Supervised {
  nn::Embedding token;
  Parameter position;
  nn::TransformerBlock block0, block1;
  nn::LayerNorm norm;
  nn::Linear head;

  explicit Transformer(const nn::Scope& scope)
      : token(scope / "token", 96, 64),
        position(scope.parameter("position", {64, 64}, nn::init::normal(0.1))),
        block0(block(scope / "block0")),
        block1(block(scope / "block1")),
        norm(scope / "norm", 64),
        head(scope / "head", 64, 96) {}

  static nn::TransformerBlock block(const nn::Scope& scope) {
    return {scope, 64, 4, {.activation = nn::Activation::gelu_tanh, .norm_first = true, .causal = true}};
  }

  Var loss(const Var& x, const Masked& y) const {
    return nn::cross_entropy(head(norm(block1(block0(token(x) + position)))), y);
  }
};

struct Factorization {
  nn::Embedding users, items;

  explicit Factorization(const nn::Scope& scope) : users(scope / "users", 2000, 32), items(scope / "items", 3000, 32) {}

  static std::tuple<Var, Var, Masked> inputs(const NamedTensors& batch) {
    return {batch.at("user"), batch.at("item"), targets(batch)};
  }

  Var loss(const Var& user, const Var& item, const Masked& rating) const {
    return nn::huber_loss(sum(users(user) * items(item), -1), rating);
  }
};

struct PoseLoss {
  Parameter pose;

  static std::tuple<Masked, Var> inputs(const NamedTensors& batch) { return {targets(batch), batch.at("parent")}; }

  Masked loss(const Masked& target, const Var& parent) const {
    const Masked error = pose - target;
    const Masked velocity = error(Slice{}, Slice{1}) - error(Slice{}, Slice{0, -1});
    const Masked bone = error - take(error, parent, 2);
    return mean(square(error)) + mean(square(velocity)) + mean(square(bone));
  }
};

}  // namespace lacuna::workloads
