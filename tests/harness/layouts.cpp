#include "tests/harness/layouts.hpp"

#include <cmath>

#include "core/src/shape_rules.hpp"
#include "lacuna/ops/buffers.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

/// x as the part `index` of a buffer of `shape`.
Tensor embedded(const Tensor& x, const Shape& shape, const std::vector<Index>& index) {
  const Scalar filler = is_floating(x.dtype()) ? Scalar(NAN) : Scalar(is_integer(x.dtype()) ? 127 : 1);
  Tensor buffer = Tensor::full(shape, filler, x.dtype());
  ops::copy(x, buffer.mutable_ref().slice(index));
  return buffer.slice(index);
}

}  // namespace

Tensor strided(const Tensor& x) {
  Dims extents{2};
  std::vector<Index> index{1};
  for (const std::int64_t extent : x.shape().dims()) {
    extents.push_back(2 * extent + 1);
    index.emplace_back(Slice{.start = 1, .step = 2});
  }
  return embedded(x, extents, index);
}

Tensor offset(const Tensor& x) {
  return embedded(x.reshape({x.size()}), {x.size() + 2}, {Slice{1, -1}}).reshape(x.shape().dims());
}

Tensor reversed(const Tensor& x) { return embedded(x, x.shape(), std::vector<Index>(x.rank(), Slice{.step = -1})); }

Tensor transposed(const Tensor& x) {
  Dims axes = detail::axis_range(x.rank());
  std::reverse(axes.begin(), axes.end());
  return x.permute(axes).contiguous().permute(axes);
}

NamedTensors each(const NamedTensors& tensors, Tensor (*change)(const Tensor&)) {
  NamedTensors changed;
  for (const auto& [name, tensor] : tensors) changed[name] = change(tensor);
  return changed;
}

Tensor in_precision(const Tensor& x, DType precision) {
  return is_floating(x.dtype()) ? tensor_of(x.to_vector<double>(), x.shape(), precision) : x;
}

}  // namespace lacuna::test
