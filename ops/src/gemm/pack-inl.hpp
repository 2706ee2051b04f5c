// Copies of matrices into row-major memory. Highway includes this once per target.
#if defined(LACUNA_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_PACK_INL
#undef LACUNA_PACK_INL
#else
#define LACUNA_PACK_INL
#endif

#include <algorithm>
#include <array>

#include "ops/src/gemm/gemm.hpp"
#include "ops/src/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {

/// The lanes in 128 bits, within which shuffles are cheap.
template <class T> inline constexpr std::int64_t block_lanes = std::min<std::int64_t>(16 / sizeof(T), lanes<T>);

// A vector whose 128-bit blocks come from lines `first`, `first + block_lanes`, ... Lines past `last` repeat it.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* source, std::int64_t stride, std::int64_t first, std::int64_t last) {
  if constexpr (hn::MaxLanes(D()) == block_lanes<T>) {
    return hn::LoadU(d, source + std::min(first, last) * stride);
  } else {
    const hn::Half<D> half;
    return Combine(d, load_blocks(half, source, stride, first + hn::MaxLanes(half), last),
                   load_blocks(half, source, stride, first, last));
  }
}

/// Transposes `count` lines of one block each, `stride` apart, into `block_lanes` vectors. The loads do the work across
/// blocks, which leaves only the shuffles within a block.
template <class T>
HWY_INLINE std::array<Vec<T>, block_lanes<T>> load_transposed(const T* source, std::int64_t stride,
                                                              std::int64_t count) {
  const Tag<T> d;
  const auto line0 = load_blocks(d, source, stride, 0, count - 1);
  if constexpr (block_lanes<T> == 1) {
    return {line0};
  } else if constexpr (block_lanes<T> == 2) {
    const auto line1 = load_blocks(d, source, stride, 1, count - 1);
    return {InterleaveLower(d, line0, line1), InterleaveUpper(d, line0, line1)};
  } else {
    const auto line1 = load_blocks(d, source, stride, 1, count - 1);
    const auto line2 = load_blocks(d, source, stride, 2, count - 1);
    const auto line3 = load_blocks(d, source, stride, 3, count - 1);
    const auto low02 = InterleaveLower(d, line0, line2);
    const auto low13 = InterleaveLower(d, line1, line3);
    const auto high02 = InterleaveUpper(d, line0, line2);
    const auto high13 = InterleaveUpper(d, line1, line3);
    return {InterleaveLower(d, low02, low13), InterleaveUpper(d, low02, low13), InterleaveLower(d, high02, high13),
            InterleaveUpper(d, high02, high13)};
  }
}

// Copies `count` contiguous columns, at most a vector of them, whose `rows` are a whole number of blocks.
template <class T>
HWY_INLINE void pack_columns(Matrix<T> from, std::int64_t rows, std::int64_t count, T* to, std::int64_t stride) {
  for (std::int64_t row = 0; row < rows; row += block_lanes<T>) {
    const auto vectors = load_transposed(from.data + row, from.column_stride, count);
#pragma GCC unroll 4
    for (int i = 0; i < block_lanes<T>; ++i) store(vectors[i], to + (row + i) * stride, count);
  }
}

template <class T>
HWY_NOINLINE void pack_matrix(const Matrix<T>& source, std::int64_t rows, std::int64_t columns, T* to,
                              std::int64_t stride) {
  const Matrix<T> from = source;
  std::int64_t row = 0;
  if (from.column_stride == 1) {
    for (; row < rows; ++row) {
      const T* line = from.from(row, 0).data;
      std::int64_t at = 0;
      for (; at + lanes<T> <= columns; at += lanes<T>) store(load(line + at), to + row * stride + at);
      if (at < columns) store(load(line + at, columns - at), to + row * stride + at, columns - at);
    }
  } else if (columns <= 2) {
    for (std::int64_t column = 0; column < columns; ++column) {
#pragma GCC unroll 4
      for (row = 0; row < rows; ++row) to[row * stride + column] = *from.from(row, column).data;
    }
  } else if (from.row_stride == 1) {
    row = rows / block_lanes<T> * block_lanes<T>;
    std::int64_t at = 0;
    for (; at + lanes<T> <= columns; at += lanes<T>) pack_columns(from.from(0, at), row, lanes<T>, to + at, stride);
    if (at < columns) pack_columns(from.from(0, at), row, columns - at, to + at, stride);
  }
  for (; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) to[row * stride + column] = *from.from(row, column).data;
  }
}

}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
