#include "ops/src/spatial/tiles.hpp"

#include <algorithm>

#include "core/src/parallel.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/spatial/tiles.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// 8 x 3 + 3 + 1 of 32 registers, and 4 x 3 + 3 + 1 of 16. Rows are channels, which tend to come in
// eights, and a tall tile makes the most of each vector load, which here is seldom aligned.
constexpr int tallest_tile = vector_registers / 4;
constexpr int widest_tile = 3;

// The rows from `first` on, of a panel whose n columns reach into the last of `Vectors` vectors.
template <class T, int Rows, int Vectors>
HWY_NOINLINE void multiply_panel(const Gemm<T>& panel, const std::int64_t* b_rows, std::int64_t first) {
  const Tag<T> d;
  const Gemm<T> job = panel;  // A local copy, which stores to C cannot be taken to change.
  for (; first + Rows <= job.m; first += Rows) {
    Vec<T> sums[Rows][Vectors];
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const Vec<T> start = hn::Set(d, job.bias != nullptr ? job.bias[first + row] : T{0});
#pragma GCC unroll 3
      for (Vec<T>& sum : sums[row]) sum = start;
    }
    const T* a = job.a.from(first, 0).data;
    for (std::int64_t term = 0; term < job.k; ++term) {
      Vec<T> cells[Vectors];
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) cells[v] = load(job.b.data + b_rows[term] + v * lanes<T>);
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row) {
        const Vec<T> weight = hn::Set(d, a[row * job.a.row_stride + term]);
#pragma GCC unroll 3
        for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::MulAdd(weight, cells[v], sums[row][v]);
      }
    }
    T* c = job.c + first * job.c_stride;
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row, c += job.c_stride) {
#pragma GCC unroll 3
      for (int v = 0; v < Vectors; ++v) {
        const std::int64_t count = v + 1 < Vectors ? lanes<T> : job.n - v * lanes<T>;
        T* to = c + v * lanes<T>;
        store(job.accumulate ? sums[row][v] + load(to, count) : sums[row][v], to, count);
      }
    }
  }
  if constexpr (Rows > 1) {
    if (first < job.m) multiply_panel<T, Rows == 4 ? 1 : Rows / 2, Vectors>(panel, b_rows, first);
  }
}

template <class T> void multiply(const Gemm<T>& job, const std::int64_t* b_rows) {
  Gemm<T> panel = job;
  for (std::int64_t left = job.n; left > 0; left -= panel.n, panel.b.data += panel.n, panel.c += panel.n) {
    // Four vectors are cut as two and two, since a tile of one is bound by its loads.
    const std::int64_t vectors_left = detail::ceil_div(left, lanes<T>);
    const bool is_widest = vectors_left == widest_tile || vectors_left > widest_tile + 1;
    panel.n = std::min(left, (is_widest ? widest_tile : 2) * lanes<T>);
    if (is_widest) {
      multiply_panel<T, tallest_tile, widest_tile>(panel, b_rows, 0);
    } else if (vectors_left > 1) {
      multiply_panel<T, tallest_tile, 2>(panel, b_rows, 0);
    } else {
      multiply_panel<T, tallest_tile, 1>(panel, b_rows, 0);
    }
  }
}

template <class T, int Rows, int Columns>
HWY_INLINE void add_terms(const T* a, std::int64_t a_stride, const T* b, std::int64_t b_stride, std::int64_t count,
                          Vec<T> (&sums)[Rows][Columns]) {
  Vec<T> left[Rows];
#pragma GCC unroll 3
  for (int row = 0; row < Rows; ++row) left[row] = load(a + row * a_stride, count);
#pragma GCC unroll 4
  for (int column = 0; column < Columns; ++column) {
    const Vec<T> right = load(b + column * b_stride, count);
#pragma GCC unroll 3
    for (int row = 0; row < Rows; ++row) sums[row][column] = hn::MulAdd(left[row], right, sums[row][column]);
  }
}

template <class T, int Rows, int Columns>
HWY_NOINLINE void add_dot_tile(const Gemm<T>& job, std::int64_t first_row, std::int64_t first_column) {
  Vec<T> sums[Rows][Columns];
#pragma GCC unroll 12
  for (int i = 0; i < Rows * Columns; ++i) sums[i / Columns][i % Columns] = hn::Zero(Tag<T>());
  const T* a = job.a.from(first_row, 0).data;
  const T* b = job.b.from(0, first_column).data;
  std::int64_t at = 0;
  for (; at + lanes<T> <= job.k; at += lanes<T>) {
    add_terms(a + at, job.a.row_stride, b + at, job.b.column_stride, lanes<T>, sums);
  }
  if (at < job.k) add_terms(a + at, job.a.row_stride, b + at, job.b.column_stride, job.k - at, sums);
  T* c = job.c + first_row * job.c_stride + first_column;
#pragma GCC unroll 12
  for (int i = 0; i < Rows * Columns; ++i) {
    c[i / Columns * job.c_stride + i % Columns] += sum_of_lanes(sums[i / Columns][i % Columns]);
  }
}

template <class T, int Columns> void add_dot_columns(const Gemm<T>& job, std::int64_t column) {
  std::int64_t row = 0;
  for (; row + 3 <= job.m; row += 3) add_dot_tile<T, 3, Columns>(job, row, column);
  for (; row < job.m; ++row) add_dot_tile<T, 1, Columns>(job, row, column);
}

// Tiles of 3 x 4, which with their operands fill AVX2's registers.
template <class T> void add_dots(const Gemm<T>& job) {
  std::int64_t column = 0;
  for (; column + 4 <= job.n; column += 4) add_dot_columns<T, 4>(job, column);
  for (; column < job.n; ++column) add_dot_columns<T, 1>(job, column);
}

void multiply_scattered_f32(const Gemm<float>& job, const std::int64_t* b_rows) { multiply(job, b_rows); }
void multiply_scattered_f64(const Gemm<double>& job, const std::int64_t* b_rows) { multiply(job, b_rows); }
void add_dots_f32(const Gemm<float>& job) { add_dots(job); }
void add_dots_f64(const Gemm<double>& job) { add_dots(job); }

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(multiply_scattered_f32);
HWY_EXPORT(multiply_scattered_f64);
HWY_EXPORT(add_dots_f32);
HWY_EXPORT(add_dots_f64);

void multiply_scattered(const Gemm<float>& job, const std::int64_t* b_rows) {
  HWY_DYNAMIC_DISPATCH(multiply_scattered_f32)(job, b_rows);
}

void multiply_scattered(const Gemm<double>& job, const std::int64_t* b_rows) {
  HWY_DYNAMIC_DISPATCH(multiply_scattered_f64)(job, b_rows);
}

void add_dot_products(const Gemm<float>& job) { HWY_DYNAMIC_DISPATCH(add_dots_f32)(job); }
void add_dot_products(const Gemm<double>& job) { HWY_DYNAMIC_DISPATCH(add_dots_f64)(job); }

}  // namespace lacuna::kernels
#endif
