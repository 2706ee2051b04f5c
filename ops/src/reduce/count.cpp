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
    // Neighbours add up in 16 bits, and the multiplication sums those four in the top ones.
    const std::uint64_t pairs = (counters & 0x00FF00FF00FF00FF) + (counters >> 8 & 0x00FF00FF00FF00FF);
    total += static_cast<std::int64_t>(pairs * 0x0001000100010001 >> 48);
    flags += 8 * words;
    length -= 8 * words;
  }
  for (std::int64_t i = 0; i < length; ++i) total += static_cast<std::int64_t>(flags[i]);
  return total;
}

// The number of terms if the axes are the last ones, and otherwise 0.
std::int64_t trailing_length(const Shape& shape, detail::AxisSet axes) {
  int first = shape.rank();
  while (first > 0 && detail::has_axis(axes, first - 1)) --first;
  for (int axis = 0; axis < first; ++axis) {
    if (detail::has_axis(axes, axis)) return 0;
  }
  return detail::extent_product(shape, first, shape.rank());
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
  if (const std::int64_t length = trailing_length(small.shape(), axes);
      length > 0 && out.size() * length == small.size()) {
    const Packed rows(small);
    auto* counts = out.data<std::int64_t>();
    for (std::int64_t row = 0, count = out.size(); row < count; ++row)
      counts[row] = repeats * count_bytes(rows.bytes() + row * length, length);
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
