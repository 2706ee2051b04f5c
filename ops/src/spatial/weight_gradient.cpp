#include "core/src/dispatch.hpp"
#include "core/src/views.hpp"
#include "core/src/walk.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/reduce/reduce.hpp"
#include "ops/src/reduce/running_sums.hpp"
#include "ops/src/spatial/convolution.hpp"
#include "ops/src/spatial/patches.hpp"
#include "ops/src/spatial/tiles.hpp"

namespace lacuna::kernels {
namespace {

// Tiles are summed in shares that the shapes fix, so that bits do not depend on the number of threads.
constexpr std::int64_t most_shares = 16;
// Each share clears and adds a whole gradient, which these many windows pay for.
constexpr std::int64_t least_windows_in_share = 512;
// Large layers take fewer shares, down to two, to keep all shares within about this many elements.
constexpr std::int64_t most_share_elements = 1 << 22;

// The elements in the widest vector of any target, for f32.
constexpr std::int64_t widest_vector = 16;
// Transposing the responses to this many windows costs about as much as adding up the lanes of one dot product.
constexpr std::int64_t windows_per_lane_sum = 20;

// Adds up the gradient of one group, as [h, C / groups, w, O / groups] and then a last row for the bias.
template <class T> class GroupGradient {
 public:
  GroupGradient(const Tiling& tiling, std::int64_t inputs, std::int64_t outputs)
      : tiling_(tiling), inputs_(inputs), outputs_(outputs), patches_(tiling), ones_(longest_tile()) {
    std::fill_n(ones_.data(), longest_tile(), T{1});
    // Vectors run across the outputs if those fill one and there are enough weights to pay for the transpose.
    if (outputs >= widest_vector && inputs * tiling.windows().taps() * windows_per_lane_sum >= longest_tile()) {
      transposed_ = detail::Scratch<T>(longest_tile() * outputs);
    }
  }

  // `group` is counted through all images.
  void add(std::span<const T> images, const T* responses, std::int64_t group, const Tile& tile, T* total) {
    const Windows& windows = tiling_.windows();
    const std::int64_t tap_columns = windows.columns.taps;
    Gemm<T> product{.m = 1,
                    .n = outputs_,
                    .k = tile.count,
                    .a = {ones_.data(), 0},
                    .b = {responses + group * outputs_ * windows.count() + tile.first, 1, windows.count()},
                    .c = total + inputs_ * windows.taps() * outputs_,
                    .c_stride = outputs_,
                    .accumulate = true};
    add_dot_products(product);

    const bool across_outputs = transposed_.data() != nullptr;
    if (across_outputs) {
      pack(product.b, tile.count, outputs_, transposed_.data(), outputs_);
      product.b = {transposed_.data(), outputs_};
    }
    for (std::int64_t input = 0; input < inputs_; input += tiling_.channels()) {
      const std::int64_t channels = std::min(tiling_.channels(), inputs_ - input);
      patches_.unfold(images, group * inputs_ + input, channels, tile);
      product.m = channels * tap_columns;
      for (std::int64_t tap = 0; tap < windows.rows.taps; ++tap) {
        product.a = patches_.for_tap_row(tap);
        product.c = total + (tap * inputs_ + input) * tap_columns * outputs_;
        across_outputs ? gemm(product) : add_dot_products(product);
      }
    }
  }

 private:
  std::int64_t longest_tile() const { return tiling_.height() * tiling_.width(); }

  const Tiling& tiling_;
  std::int64_t inputs_, outputs_;
  Patches<T> patches_;
  detail::Scratch<T> ones_;
  detail::Scratch<T> transposed_;
};

// The gradient of each share, as [shares, groups, weights of one output + 1, O / groups].
template <class T>
Tensor gradient_shares(const Convolution& convolution, const TensorView& images, const TensorView& responses,
                       std::int64_t inputs, std::int64_t outputs) {
  const std::int64_t groups = convolution.groups;
  const Tiling tiling(convolution.windows, inputs, sizeof(T));
  const std::int64_t rows = inputs * convolution.windows.taps() + 1;
  const std::int64_t windows = responses.size() / (groups * outputs);
  const std::int64_t tiles = windows == 0 ? 0 : windows / convolution.windows.count() * tiling.tile_count();
  const std::int64_t affordable = std::max<std::int64_t>(most_share_elements / (groups * rows * outputs), 2);
  const std::int64_t shares =
      std::max<std::int64_t>(std::min({most_shares, tiles, windows / least_windows_in_share, affordable}), 1);

  Tensor result = Tensor::empty({shares, groups, rows, outputs}, dtype_of<T>);
  T* totals = result.mutable_ref().data<T>();
  const Packed packed_images(images);
  const Packed packed_responses(responses);
  const std::int64_t cost = windows / shares * (rows * outputs / multiply_adds_per_unit + outputs);
  detail::parallel_for(shares * groups, cost, [&](std::int64_t begin, std::int64_t end) {
    GroupGradient<T> gradient(tiling, inputs, outputs);
    for (std::int64_t index = begin; index < end; ++index) {
      T* total = totals + index * rows * outputs;
      RunningSums sums(total, rows * outputs);
      const std::int64_t share = index / groups;
      for (std::int64_t tile = tiles * share / shares; tile < tiles * (share + 1) / shares; ++tile) {
        gradient.add(std::span(packed_images.data<T>(), images.size()), packed_responses.data<T>(),
                     tile / tiling.tile_count() * groups + index % groups, tiling.tile(tile % tiling.tile_count()),
                     total);
        sums.count_term();
      }
      sums.finish();
    }
  });
  return result;
}

}  // namespace

void convolution_weight_gradient(const Convolution& convolution, const TensorView& images, const TensorView& responses,
                                 const TensorRef& weight, const TensorRef& bias) {
  if (bias.size() == 0) return;
  const std::int64_t groups = convolution.groups;
  const std::int64_t outputs = bias.size() / groups;
  const std::int64_t inputs = weight.shape()[1];
  const Tensor shares = detail::dispatch_floating(
      weight.dtype(), [&]<class T>() { return gradient_shares<T>(convolution, images, responses, inputs, outputs); });
  Tensor total = Tensor::empty(shares(0).shape(), weight.dtype());
  reduce(Fold::sum, shares, detail::AxisSet{1}, total.mutable_ref());

  const std::int64_t height = weight.shape()[2];
  const std::int64_t width = weight.shape()[3];
  const Tensor weights = total(Slice{}, Slice{0, -1}).reshape({groups, height, inputs, width, outputs});
  detail::copy_elements(
      weights.permute({0, 4, 2, 1, 3}),
      weight.with_layout(*detail::reshaped(weight.layout(), {groups, outputs, inputs, height, width})));
  detail::copy_elements(total(Slice{}, -1), bias.with_layout(*detail::reshaped(bias.layout(), {groups, outputs})));
}

}  // namespace lacuna::kernels
