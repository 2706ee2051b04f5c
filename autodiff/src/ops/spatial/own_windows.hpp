#pragma once

#include <vector>

#include "autodiff/src/ops/spatial/validity.hpp"
#include "autodiff/src/ops/spatial/var_sliding_axis.hpp"

namespace lacuna::detail {

/// `ValidWhere::fits`: the windows that each image of a batch would have alone, were it cut off after its last valid
/// row and column. The same goes for volumes, if the window has three axes.
class OwnWindows {
 public:
  /// The planes of `present` are at full size. An image is one of them, and all that it broadcasts over.
  OwnWindows(const Var& present, const WindowShape& windows);

  /// Whether the padding at the start depends on an image's size, as that of `same` does with a stride. The op must
  /// then run on `aligned(x)`, with no padding.
  bool need_aligning() const;
  /// Each image of x behind its own padding, which is hidden.
  Masked aligned(Masked x) const;

  /// Which of the op's `outputs` an image has alone, and has a valid centre for in `some_valid`.
  Var valid_outputs(const Var& some_valid, const Var& outputs) const;
  /// For each of a pool's `outputs`, the i64 number of taps on the image or, if `count_padding`, on its padding too.
  Var sizes(const Var& outputs, bool count_padding) const;

 private:
  int axes() const { return windows_.pool.window.size(); }

  WindowShape windows_;
  std::vector<Var> extents_;  // Rows and columns, each (..., 1, 1).
  std::vector<VarSlidingAxis> sliding_axes_;
};

}  // namespace lacuna::detail
