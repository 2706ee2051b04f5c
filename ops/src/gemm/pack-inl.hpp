// Copies of matrices into row-major memory. Highway includes this once per target.
#if defined(LACUNA_PACK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_PACK_INL
#undef LACUNA_PACK_INL
#else
#define LACUNA_PACK_INL
#endif

#include <algorithm>

#include "ops/src/gemm/gemm.hpp"
#include "ops/src/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR
template <class T> inline constexpr std::int64_t block_lanes = 16 / sizeof(T);

// A vector whose 128-bit blocks come from lines `first`, `first + block_lanes`, ... Lines past `last` repeat it.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* source, std::int64_t stride, std::int64_t first, std::int64_t last) {
  if constexpr (hn::MaxLanes(D()) == block_lanes<T>) {
    return hn::LoadU(d, source + std::min(first, last) * stride);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, source, stride, first + hn::MaxLanes(half), last),
                       load_blocks(half, source, stride, first, last));
  }
}

// Transposes `count` lines of one block each into `block_lanes` rows. The loads do the work across blocks, which
// leaves only the cheap shuffles within a block.
template <class T>
HWY_INLINE void transpose_blocks(const T* source, std::int64_t stride, std::int64_t count, T* to,
                                 std::int64_t to_stride) {
  const Tag<T> d;
  const auto line0 = load_blocks(d, source, stride, 0, count - 1);
  const auto line1 = load_blocks(d, source, stride, 1, count - 1);
  if constexpr (sizeof(T) == 8) {
    store(hn::InterleaveLower(d, line0, line1), to, count);
    store(hn::InterleaveUpper(d, line0, line1), to + to_stride, count);
  } else {
    const auto line2 = load_blocks(d, source, stride, 2, count - 1);
    const auto line3 = load_blocks(d, source, stride, 3, count - 1);
    const auto low02 = hn::InterleaveLower(d, line0, line2);
    const auto low13 = hn::InterleaveLower(d, line1, line3);
    const auto high02 = hn::InterleaveUpper(d, line0, line2);
    const auto high13 = hn::InterleaveUpper(d, line1, line3);
    store(hn::InterleaveLower(d, low02, low13), to, count);
    store(hn::InterleaveUpper(d, low02, low13), to + to_stride, count);
    store(hn::InterleaveLower(d, high02, high13), to + 2 * to_stride, count);
    store(hn::InterleaveUpper(d, high02, high13), to + 3 * to_stride, count);
  }
}
#endif

template <class T>
void pack_matrix(Matrix<T> from, std::int64_t rows, std::int64_t columns, T* to, std::int64_t stride) {
  std::int64_t row = 0;
  if (from.column_stride == 1) {
    for (; row < rows; ++row) {
      for (std::int64_t at = 0; at < columns; at += lanes<T>) {
        store(load(from.from(row, at).data, columns - at), to + row * stride + at, columns - at);
      }
    }
  }
#if HWY_TARGET != HWY_SCALAR
  else if (from.row_stride == 1) {
    row = rows / block_lanes<T> * block_lanes<T>;
    for (std::int64_t column = 0; column < columns; column += lanes<T>) {
      const T* source = from.from(0, column).data;
      for (std::int64_t at = 0; at < row; at += block_lanes<T>) {
        // The first call is the same as the second with a constant count, which lets the addresses fold.
        if (columns - column >= lanes<T>) {
          transpose_blocks(source + at, from.column_stride, lanes<T>, to + at * stride + column, stride);
        } else {
          transpose_blocks(source + at, from.column_stride, columns - column, to + at * stride + column, stride);
        }
      }
    }
  }
#endif
  for (; row < rows; ++row) {
    for (std::int64_t column = 0; column < columns; ++column) to[row * stride + column] = *from.from(row, column).data;
  }
}

}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
