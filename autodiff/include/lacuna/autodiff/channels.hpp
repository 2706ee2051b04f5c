#pragma once

#include "lacuna/autodiff/masked.hpp"

/// @file
/// Ops that take channels in groups.
namespace lacuna {

/// Options for `group_norm`.
struct GroupNormOptions {
  /// Added to the variance.
  double epsilon = 1e-5;
};

/// Gives each of the `groups` runs of channels in a sample of x [N, C, ...] mean 0 and variance 1, then applies weight
/// [C] and bias [C] if they have values. The statistics are those of the valid entries, and the mask is unchanged.
Var group_norm(const Var& x, std::int64_t groups, const Var& weight = {}, const Var& bias = {},
               GroupNormOptions options = {});
Masked group_norm(const Masked& x, std::int64_t groups, const Var& weight = {}, const Var& bias = {},
                  GroupNormOptions options = {});

/// How the channels of a deep image are numbered, from the slowest index to the fastest.
enum class DepthOrder : std::uint8_t {
  blocks_first,    ///< A block's row, its column, the channel: TensorFlow's order, and ONNX's "DCR".
  channels_first,  ///< The channel, a block's row, its column: PyTorch's `pixel_shuffle`, and ONNX's "CRD".
};

/// Options for `depth_to_space` and `space_to_depth`.
struct DepthOptions {
  /// How the channels of the deep image are numbered.
  DepthOrder order = DepthOrder::blocks_first;
};

/// Spreads channels over square blocks: (..., C * block * block, H, W) to (..., C, H * block, W * block). A mask moves
/// with its values.
Var depth_to_space(const Var& x, std::int64_t block, DepthOptions options = {});
Masked depth_to_space(const Masked& x, std::int64_t block, DepthOptions options = {});

/// The inverse of `depth_to_space`.
Var space_to_depth(const Var& x, std::int64_t block, DepthOptions options = {});
Masked space_to_depth(const Masked& x, std::int64_t block, DepthOptions options = {});

}  // namespace lacuna
