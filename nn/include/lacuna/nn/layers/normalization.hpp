#pragma once

#include <optional>

#include "lacuna/nn/mode.hpp"
#include "lacuna/nn/store.hpp"

/// @file
/// Norms take their statistics over valid entries alone, and leave the mask unchanged.
namespace lacuna::nn {

/// Options for `LayerNorm`.
struct LayerNormOptions {
  /// Added to the variance.
  double epsilon = 1e-5;
  /// Whether there is a weight and, unless `bias` is false, a bias.
  bool affine = true;
  /// Whether there is a bias, if `affine` is true.
  bool bias = true;
};

/// Gives each x [..., shape...] mean 0 and variance 1 over the axes of `shape`, then scales and shifts it.
struct LayerNorm {
  /// The weight starts at 1 and the bias at 0.
  LayerNorm(const Scope& scope, const Shape& shape, LayerNormOptions options = {});

  /// The result has the shape of x.
  Var operator()(const Var& x) const;
  Masked operator()(const Masked& x) const;

  std::optional<Parameter> weight;  ///< [shape...]
  std::optional<Parameter> bias;    ///< [shape...]

 private:
  Shape shape_;
  double epsilon_;
};

/// Options for `RmsNorm`.
struct RmsNormOptions {
  /// As in PyTorch, the dtype's machine epsilon if absent.
  std::optional<double> epsilon = std::nullopt;
  /// Whether there is a weight.
  bool affine = true;
};

/// Divides each x [..., shape...] by its root mean square over the axes of `shape`, then scales it.
struct RmsNorm {
  /// The weight starts at 1.
  RmsNorm(const Scope& scope, const Shape& shape, RmsNormOptions options = {});

  /// The result has the shape of x.
  Var operator()(const Var& x) const;
  Masked operator()(const Masked& x) const;

  std::optional<Parameter> weight;  ///< [shape...]

 private:
  Shape shape_;
  double epsilon_;
};

/// Options for `GroupNorm`.
struct GroupNormLayerOptions {
  /// Added to the variance.
  double epsilon = 1e-5;
  /// Whether there are a weight and a bias.
  bool affine = true;
};

/// `group_norm` of x [batch, channels, ...]. With a group for each channel, it is an instance norm.
struct GroupNorm {
  /// `groups` divides `channels`. The weight starts at 1 and the bias at 0.
  GroupNorm(const Scope& scope, std::int64_t groups, std::int64_t channels, GroupNormLayerOptions options = {});

  /// The result has the shape of x.
  Var operator()(const Var& x) const;
  Masked operator()(const Masked& x) const;

  std::optional<Parameter> weight;  ///< [channels]
  std::optional<Parameter> bias;    ///< [channels]

 private:
  std::int64_t groups_;
  std::int64_t channels_;
  double epsilon_;
};

/// Options for `BatchNorm`.
struct BatchNormOptions {
  /// Added to the variance.
  double epsilon = 1e-5;
  /// The share, from 0 to 1, that a batch's statistics get in the running ones.
  double momentum = 0.1;
  /// Whether there are a weight and a bias.
  bool affine = true;
  /// 1 for [batch, channels, ...], and -1 for [batch, time, channels].
  int channel_axis = 1;
};

/// Normalises each channel over all other axes: in training by the batch's statistics, which it folds into running
/// ones, and in evaluation by those. A channel's running mean moves only if it has a valid entry in the batch, and its
/// running variance only if it has two.
struct BatchNorm {
  /// The weight and the running variance start at 1, and the rest at 0.
  BatchNorm(const Scope& scope, std::int64_t channels, BatchNormOptions options = {});

  /// The result has the shape of x. Training also updates the running statistics.
  Var operator()(const Var& x, Mode mode) const;
  Masked operator()(const Masked& x, Mode mode) const;

  std::optional<Parameter> weight;  ///< [channels]
  std::optional<Parameter> bias;    ///< [channels]
  State running_mean;               ///< [channels]
  State running_var;                ///< [channels], the variance of a sample.
  State num_batches_tracked;        ///< An i64 scalar: the training batches that had a valid entry.

 private:
  BatchNormOptions options_;
  Scope scope_;
};

}  // namespace lacuna::nn
