#include "ops/src/reduce/count.hpp"

#include <cstring>

#include "ops/src/elementwise/map.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/reduce/reduce.hpp"

namespace lacuna::kernels {
namespace {

std::int64_t count_bytes(const std::byte* flags, std::int64_t length) {
  // Eight counters of one byte, side by side in a word, which are emptied before they can overflow.
  constexpr std::int64_t longest_run = 248;
  std::int64_t total = 0;
  for (; length >= 8;) {
    const std::int64_t words = std::min(length / 8, longest_run);
    std::uint64_t counters = 0;
    for (std::int64_t i = 0; i < words; ++i) {
      std::uint64_t word = 0;
      std::memcpy(&word, flags + 8 * i, 8);
      counters += word;
    }
    for (; counters != 0; counters >>= 8) total += static_cast<std::int64_t>(counters & 0xFF);
    flags += 8 * words;
    length -= 8 * words;
  }
  for (std::int64_t i = 0; i < length; ++i) total += static_cast<std::int64_t>(flags[i]);
  return total;
}

}  // namespace

void count_true(const TensorView& flags, detail::AxisSet axes, const TensorRef& out) {
  Dims distinct = flags.shape().dims();
  std::int64_t repeats = 1;
  for (int axis = 0; axis < flags.rank(); ++axis) {
    if (flags.strides()[axis] != 0 || distinct[axis] == 0) continue;
    if (detail::has_axis(axes, axis)) repeats *= distinct[axis];
    distinct[axis] = 1;
  }
  const TensorView small = flags.with_layout({distinct, flags.strides(), flags.layout().offset()});
  if (out.size() == 1) {
    *out.data<std::int64_t>() = repeats * count_bytes(Packed(small).bytes(), small.size());
    return;
  }
  Tensor ones = Tensor::empty(small.shape(), DType::i64);
  map(Function::cast, std::array{&small}, ones.mutable_ref());
  Tensor counts = Tensor::empty(reduced_shape(small.shape(), axes, true), DType::i64);
  reduce(Fold::sum, ones, axes, counts.mutable_ref());
  map(Function::mul, counts, TensorView(&repeats, {}),
      out.with_layout(detail::Layout(reduced_shape(flags.shape(), axes, true))));
}

}  // namespace lacuna::kernels
