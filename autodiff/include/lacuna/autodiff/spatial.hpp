#pragma once

#include <string>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/ops/spatial.hpp"

/// @file
/// Ops on signals (..., C, L), images (..., C, H, W) and volumes (..., C, D, H, W). Convolution and pooling take f32 or
/// f64, and leave hidden terms out.
namespace lacuna {

/// One number for every spatial axis, or one for each: `2` or `{2, 1}`.
class PerAxis {
 public:
  PerAxis() = default;
  /// From the numbers, implicitly.
  template <Integer... T> PerAxis(T... numbers) : numbers_{static_cast<std::int64_t>(numbers)...} {}
  PerAxis(Dims numbers) : numbers_(std::move(numbers)) {}

  /// The numbers as they were given.
  const Dims& numbers() const { return numbers_; }

 private:
  Dims numbers_;
};

/// The cells added around an input: one number for every side, one for each axis, or all the starts and then all the
/// ends. That is `{top, left, bottom, right}` for an image and `{before, after}` for a signal.
class Padding {
 public:
  /// How the cells are found. With `given`, they are the numbers that were passed.
  enum Rule : std::uint8_t {
    given,
    same,        ///< As few as give ceil(extent / stride) outputs, with an odd cell at the end, as in TensorFlow.
    same_lower,  ///< As `same`, with the odd cell at the start.
  };

  /// From numbers of cells, or from a rule such as `Padding::same`, implicitly.
  template <Integer... T> Padding(T... cells) : cells_{static_cast<std::int64_t>(cells)...} {}
  Padding(Dims cells) : cells_(std::move(cells)) {}
  Padding(Rule rule) : rule_(rule) {}

  /// The numbers as they were given.
  const Dims& cells() const { return cells_; }
  /// `given`, unless it was made from a rule.
  Rule rule() const { return rule_; }

 private:
  Dims cells_;
  Rule rule_ = given;
};

/// Which outputs of a window over a Masked are valid. Padding is neither valid nor hidden.
enum class ValidWhere : std::uint8_t {
  /// The window's centre is: the earlier of two, or the nearest entry if it lies in the padding. In a convolution, one
  /// valid channel there is enough. Where the padding adds up to the window's span less one, as a causal convolution's
  /// does, the centre is the entry at the output's own place.
  centre,
  any,  ///< Any entry of the window is.
  all,  ///< Every entry of the window is.
  /// As `centre`, but each signal or image ends at its last valid cell along each axis. So one that was padded with
  /// hidden cells has exactly the outputs that it has alone, and the others are hidden.
  fits,
};

/// Options for `conv1d`, `conv2d` and `conv3d`.
struct ConvOptions {
  /// The step between windows.
  PerAxis stride = 1;
  /// Zeros added to the borders of the input.
  Padding padding = 0;
  /// The step between a window's entries.
  PerAxis dilation = 1;
  /// Channels are cut into this many groups, and each group of outputs sees one group of inputs.
  std::int64_t groups = 1;
  /// Which outputs of a Masked are valid.
  ValidWhere valid_where = ValidWhere::centre;
};

/// The cross-correlation of x (..., C, H, W) with weight [O, C / groups, h, w], plus bias [O] if it has a value.
Var conv2d(const Var& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {});
Masked conv2d(const Masked& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {});

/// As `conv2d`, for x (..., C, L) and weight [O, C / groups, l].
Var conv1d(const Var& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {});
Masked conv1d(const Masked& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {});

/// As `conv2d`, for x (..., C, D, H, W) and weight [O, C / groups, d, h, w].
Var conv3d(const Var& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {});
Masked conv3d(const Masked& x, const Var& weight, const Var& bias = {}, const ConvOptions& options = {});

/// The settings of the convolution that is transposed.
struct ConvTransposeOptions {
  /// The step in the output between the windows of neighbouring inputs.
  PerAxis stride = 1;
  /// Cells cut from the output. With `same`, the output is `stride` times as large as the input.
  Padding padding = 0;
  /// The step between a window's entries.
  PerAxis dilation = 1;
  /// As in `ConvOptions`.
  std::int64_t groups = 1;
  /// Cells added to the end of each axis of the output. It does not go with `same`.
  PerAxis output_padding = 0;
  /// An output's window is the inputs that reach it, and its centre is the nearest input.
  ValidWhere valid_where = ValidWhere::centre;
};

/// The transpose of `conv2d`, for x (..., C, H, W), weight [C, O / groups, h, w] and bias [O] if it has a value.
Var conv_transpose2d(const Var& x, const Var& weight, const Var& bias = {}, const ConvTransposeOptions& options = {});
Masked conv_transpose2d(const Masked& x, const Var& weight, const Var& bias = {},
                        const ConvTransposeOptions& options = {});

/// As `conv_transpose2d`, for x (..., C, L) and weight [C, O / groups, l].
Var conv_transpose1d(const Var& x, const Var& weight, const Var& bias = {}, const ConvTransposeOptions& options = {});
Masked conv_transpose1d(const Masked& x, const Var& weight, const Var& bias = {},
                        const ConvTransposeOptions& options = {});

/// As `conv_transpose2d`, for x (..., C, D, H, W) and weight [C, O / groups, d, h, w].
Var conv_transpose3d(const Var& x, const Var& weight, const Var& bias = {}, const ConvTransposeOptions& options = {});
Masked conv_transpose3d(const Masked& x, const Var& weight, const Var& bias = {},
                        const ConvTransposeOptions& options = {});

/// Options for the max and average pools.
struct PoolOptions {
  /// The window's size, if none is given.
  PerAxis stride = {};
  /// Added to the borders of the input.
  Padding padding = 0;
  /// The step between a window's entries.
  PerAxis dilation = 1;
  /// Keep a last window that overhangs the padded input, if it starts before the input ends.
  bool ceil_mode = false;
  /// Count padding as zeros in an average. An overhang never counts.
  bool count_padding = false;
  /// Which outputs of a Masked are valid.
  ValidWhere valid_where = ValidWhere::centre;
};

/// The largest entry of each window of x (..., H, W). A NaN wins, and a tie's gradient goes to the first.
Var max_pool2d(const Var& x, const PerAxis& window, const PoolOptions& options = {});
Masked max_pool2d(const Masked& x, const PerAxis& window, const PoolOptions& options = {});

/// The mean of each window of x (..., H, W).
Var avg_pool2d(const Var& x, const PerAxis& window, const PoolOptions& options = {});
Masked avg_pool2d(const Masked& x, const PerAxis& window, const PoolOptions& options = {});

/// As `max_pool2d`, for x (..., L).
Var max_pool1d(const Var& x, const PerAxis& window, const PoolOptions& options = {});
Masked max_pool1d(const Masked& x, const PerAxis& window, const PoolOptions& options = {});

/// As `avg_pool2d`, for x (..., L).
Var avg_pool1d(const Var& x, const PerAxis& window, const PoolOptions& options = {});
Masked avg_pool1d(const Masked& x, const PerAxis& window, const PoolOptions& options = {});

/// As `max_pool2d`, for x (..., D, H, W).
Var max_pool3d(const Var& x, const PerAxis& window, const PoolOptions& options = {});
Masked max_pool3d(const Masked& x, const PerAxis& window, const PoolOptions& options = {});

/// As `avg_pool2d`, for x (..., D, H, W).
Var avg_pool3d(const Var& x, const PerAxis& window, const PoolOptions& options = {});
Masked avg_pool3d(const Masked& x, const PerAxis& window, const PoolOptions& options = {});

/// How a value between the centres of cells is found.
enum class Interpolation : std::uint8_t {
  nearest,
  linear,  ///< From two cells along each axis.
  cubic,   ///< From four, by Keys's kernel with PyTorch's constant. It may overshoot.
};

/// Options for `upsample1d` and `upsample2d`.
struct UpsampleOptions {
  /// How a value between cells is found.
  Interpolation interpolation = Interpolation::nearest;
};

/// x (..., H, W) enlarged by whole factors, as `resize` would. An output is valid where the nearest input is.
Var upsample2d(const Var& x, const PerAxis& factor, UpsampleOptions options = {});
Masked upsample2d(const Masked& x, const PerAxis& factor, UpsampleOptions options = {});

/// As `upsample2d`, for x (..., L).
Var upsample1d(const Var& x, std::int64_t factor, UpsampleOptions options = {});
Masked upsample1d(const Masked& x, std::int64_t factor, UpsampleOptions options = {});

namespace detail {
Masked masked_insert_spatial(const Masked& source, const Masked& target, std::int64_t row, std::int64_t column,
                             const SpatialOptions& options);
Masked masked_copy_block(const Masked& source, const Dims& from, const Masked& target, const Dims& to,
                         std::int64_t rows, std::int64_t columns);
}  // namespace detail

/// `target` with `source` (..., h, w) in place of the block whose top left corner is (row, column). The source's
/// leading axes broadcast, and a mask moves with its values.
Var insert_spatial(const Var& source, const Var& target, std::int64_t row, std::int64_t column,
                   const SpatialOptions& options = {});
template <Value S, Value T>
requires std::same_as<Result<S, T>, Masked> Masked insert_spatial(const S& source, const T& target, std::int64_t row,
                                                                  std::int64_t column,
                                                                  const SpatialOptions& options = {}) {
  return detail::masked_insert_spatial(detail::as<Masked>(source), detail::as<Masked>(target), row, column, options);
}

/// x with the scalar `value`, which is valid, in its outermost rows and columns, as many on each side as given.
Var fill_spatial_border(const Var& x, std::int64_t top, std::int64_t left, std::int64_t bottom, std::int64_t right,
                        const Operand& value, const SpatialOptions& options = {});
Masked fill_spatial_border(const Masked& x, std::int64_t top, std::int64_t left, std::int64_t bottom,
                           std::int64_t right, const Operand& value, const SpatialOptions& options = {});

/// `target` with a block of one channel of `source` in one of its own. `from` and `to` are the block's top left
/// corners: (..., channel, row, column).
Var copy_block(const Var& source, const Dims& from, const Var& target, const Dims& to, std::int64_t rows,
               std::int64_t columns);
template <Value S, Value T>
requires std::same_as<Result<S, T>, Masked> Masked copy_block(const S& source, const Dims& from, const T& target,
                                                              const Dims& to, std::int64_t rows, std::int64_t columns) {
  return detail::masked_copy_block(detail::as<Masked>(source), from, detail::as<Masked>(target), to, rows, columns);
}

/// Every entry of the channel at the coordinates (..., channel), a row to a line.
std::string channel_to_string(const Var& x, const Dims& channel);
std::string channel_to_string(const Masked& x, const Dims& channel);

}  // namespace lacuna
