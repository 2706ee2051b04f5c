#include "ops/src/spatial/convolution.hpp"

#include <numeric>

#include "core/src/dispatch.hpp"
#include "core/src/walk.hpp"
#include "ops/src/overlap.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/spatial/patches.hpp"
#include "ops/src/spatial/tiles.hpp"

namespace lacuna::kernels {
namespace {

using detail::ceil_div;
using detail::Layout;

// The result where there are no terms.
void write_bias(const TensorView* bias, const TensorRef& out) {
  if (bias == nullptr) return detail::copy_elements(Tensor::zeros({}, out.dtype()), out);
  detail::copy_elements((*bias)(ellipsis, new_axis, new_axis), out);
}

// `weight` has any shape that lists its elements as [O, C / groups, h, w].
template <class T>
void correlate(const Convolution& convolution, std::span<const T> images, const TensorView& weight,
               const TensorView* bias, const TensorRef& out) {
  const Windows& windows = convolution.windows;
  const std::int64_t groups = convolution.groups;
  const std::int64_t outputs = out.shape()[-3] / groups;
  const std::int64_t depth = weight.size() / out.shape()[-3];
  const std::int64_t inputs = depth / windows.taps();
  const Packed weights(weight);
  const Packed biases(bias != nullptr ? *bias : TensorView());
  const Tiling tiling(windows, inputs, sizeof(T));
  const std::int64_t tiles = tiling.tile_count();
  const std::int64_t pieces = out.size() / (outputs * windows.count()) * tiles;
  const std::int64_t cost = tiling.height() * tiling.width() * (outputs * depth / multiply_adds_per_unit + outputs);

  detail::parallel_for(pieces, cost, [&](std::int64_t begin, std::int64_t end) {
    Patches<T> patches(tiling);
    for (std::int64_t piece = begin; piece < end; ++piece) {
      const std::int64_t group = piece / tiles;  // Counted through all images.
      const std::int64_t first_output = group % groups * outputs;
      const Tile tile = tiling.tile(piece % tiles);
      for (std::int64_t input = 0; input < inputs; input += tiling.channels()) {
        const std::int64_t channels = std::min(tiling.channels(), inputs - input);
        patches.unfold(images, group * inputs + input, channels, tile);
        multiply_scattered(Gemm<T>{.m = outputs,
                                   .n = tile.count,
                                   .k = channels * windows.taps(),
                                   .a = {weights.data<T>() + first_output * depth + input * windows.taps(), depth},
                                   .b = {patches.data(), 0},
                                   .c = out.data<T>() + group * outputs * windows.count() + tile.first,
                                   .c_stride = windows.count(),
                                   .bias = bias != nullptr && input == 0 ? biases.data<T>() + first_output : nullptr,
                                   .accumulate = input > 0},
                           patches.offsets());
      }
    }
  });
}

// The image cells `first`, `first + stride`, ... are reached by the same few taps. Seen from those cells, the transpose
// is a plain convolution of the responses, with stride 1 and those taps in reverse.
struct Phase {
  Phase(const SlidingAxis& forward, std::int64_t first) {
    const std::int64_t common = std::gcd(forward.stride, forward.dilation);
    period = forward.stride / common;
    sliding = {.extent = forward.count,
               .count = ceil_div(forward.extent - first, forward.stride),
               .taps = 0,
               .stride = 1,
               .dilation = forward.dilation / common};
    last_tap = forward.taps - 1;
    while (last_tap >= 0 && (forward.position(0, last_tap) - first) % forward.stride != 0) --last_tap;
    if (last_tap < 0) return;
    sliding.taps = last_tap / period + 1;
    sliding.before = (forward.position(0, last_tap) - first) / forward.stride;
  }

  SlidingAxis sliding{};
  std::int64_t last_tap;
  std::int64_t period;
};

// The taps of two phases, as [groups, C / groups, O / groups, h, w].
TensorView reversed_weight(const TensorView& weight, std::int64_t groups, const Phase& rows, const Phase& columns) {
  const Dims& strides = weight.strides();
  const std::int64_t outputs = weight.shape()[0] / groups;
  return weight.with_layout(
      Layout({groups, weight.shape()[1], outputs, rows.sliding.taps, columns.sliding.taps},
             {outputs * strides[0], strides[1], strides[0], -rows.period * strides[2], -columns.period * strides[3]},
             weight.layout().offset() + rows.last_tap * strides[2] + columns.last_tap * strides[3]));
}

}  // namespace

void convolve(const Convolution& convolution, const TensorView& images, const TensorView& weight,
              const TensorView* bias, const TensorRef& responses) {
  if (responses.size() == 0) return;
  if (weight.size() == 0) return write_bias(bias, responses);
  const Packed packed(images);
  detail::dispatch_floating(responses.dtype(), [&]<class T>() {
    correlate(convolution, std::span(packed.data<T>(), images.size()), weight, bias, responses);
  });
}

void convolve_transposed(const Convolution& convolution, const TensorView& responses, const TensorView& weight,
                         const TensorView* bias, const TensorRef& images) {
  if (images.size() == 0) return;
  const SlidingAxis& down = convolution.windows.rows;
  const SlidingAxis& across = convolution.windows.columns;
  const Tensor packed = Tensor::borrow(responses).contiguous();
  for (std::int64_t row = 0; row < std::min(down.stride, down.extent); ++row) {
    const Phase rows(down, row);
    for (std::int64_t column = 0; column < std::min(across.stride, across.extent); ++column) {
      const Phase columns(across, column);
      const TensorRef cells = images(ellipsis, Slice{row, {}, down.stride}, Slice{column, {}, across.stride});
      write_apart({}, cells, [&](const TensorRef& target) {
        convolve({{rows.sliding, columns.sliding}, convolution.groups}, packed,
                 reversed_weight(weight, convolution.groups, rows, columns), bias, target);
      });
    }
  }
}

}  // namespace lacuna::kernels
