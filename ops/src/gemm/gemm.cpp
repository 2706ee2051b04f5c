#include "ops/src/gemm/gemm.hpp"

#include <algorithm>
#include <bit>

#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/gemm/gemm.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/gemm/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// A tile's accumulators, one row of B and one broadcast of A must fit the registers: 6 x 4 + 4 + 1 of AVX-512's 32,
// and 6 x 2 + 2 + 1 of AVX2's 16. A narrower tile takes more rows, to keep enough multiply-adds in flight.
constexpr int widest_tile = HWY_TARGET == HWY_AVX3 ? 4 : 2;
constexpr int tile_rows(int vectors) { return vectors == widest_tile ? 6 : 8; }

// The depth of one pass over C. It bounds a panel of B, and also the length of each running sum.
constexpr std::int64_t deepest_block = 256;
// The rows of A that stay in the second-level cache while the panels of B go by, for f32.
constexpr std::int64_t tallest_block = 528;

// `job` is one tile here: `Rows` rows, and n columns that reach into the last of `Vectors` vectors.
template <class T, int Rows, int Vectors> HWY_INLINE void multiply_tile(const Gemm<T>& job, const T* a, T* c) {
  const Tag<T> d;
  Vec<T> sums[Rows][Vectors];
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::Zero(d);
  }

  const std::int64_t a_row = job.a.row_stride;
  const std::int64_t a_step = job.a.column_stride;
  const std::int64_t b_step = job.b.row_stride;
  const T* b = job.b.data;
  for (std::int64_t left = job.k; left > 0; --left, a += a_step, b += b_step) {
    Vec<T> across[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) across[v] = hn::LoadU(d, b + v * lanes<T>);
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const Vec<T> factor = hn::Set(d, a[row * a_row]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::MulAdd(factor, across[v], sums[row][v]);
    }
  }

  const std::int64_t c_row = job.c_stride;
  const std::int64_t last_count = job.n - (Vectors - 1) * lanes<T>;
  const T* addend = job.bias != nullptr ? job.bias : job.accumulate ? c : nullptr;
  const std::int64_t addend_row = job.bias != nullptr ? 0 : c_row;
#pragma GCC unroll 8
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      const std::int64_t count = v + 1 < Vectors ? lanes<T> : last_count;
      Vec<T> sum = sums[row][v];
      if (addend != nullptr) sum = sum + load(addend + row * addend_row + v * lanes<T>, count);
      store(sum, c + row * c_row + v * lanes<T>, count);
    }
  }
}

// All rows from `row` on of a panel, in tiles of `Rows` and then of smaller powers of two.
template <class T, int Rows, int Vectors> HWY_NOINLINE void multiply_rows(const Gemm<T>& panel, std::int64_t row) {
  const Gemm<T> job = panel;  // A local copy, which stores to C cannot be taken to change.
  for (; row + Rows <= job.m; row += Rows) {
    multiply_tile<T, Rows, Vectors>(job, job.a.from(row, 0).data, job.c + row * job.c_stride);
  }
  if constexpr (Rows > 1) {
    if (row < job.m) multiply_rows<T, std::bit_floor(Rows - 1U), Vectors>(panel, row);
  }
}

template <class T, int Vectors = widest_tile> HWY_INLINE void multiply_panel(const Gemm<T>& panel) {
  if constexpr (Vectors > 1) {
    if (panel.n <= (Vectors - 1) * lanes<T>) return multiply_panel<T, Vectors - 1>(panel);
  }
  multiply_rows<T, tile_rows(Vectors), Vectors>(panel, 0);
}

// A packed panel lies in few pages and spreads over the cache's sets, but copying it pays only if it is used often.
template <class T> bool reads_in_place(const Gemm<T>& panel) {
  if (panel.b.column_stride != 1 || panel.n % lanes<T> != 0) return false;
  const bool aligned =
      (reinterpret_cast<std::uintptr_t>(panel.b.data) | panel.b.row_stride * sizeof(T)) % sizeof(Vec<T>) == 0;
  const bool compact = panel.b.row_stride == panel.n || panel.k * std::abs(panel.b.row_stride) * sizeof(T) <= 64 << 10;
  return panel.m <= 16 || (aligned && compact);
}

// One block of A against all of B.
template <class T> void multiply_block(const Gemm<T>& block, detail::Scratch<T>& packed_b) {
  constexpr std::int64_t widest = widest_tile * lanes<T>;
  Gemm<T> panel = block;
  for (std::int64_t column = 0; column < block.n; column += panel.n) {
    // Five vectors are cut as three and two, since a tile of one vector is bound by its loads.
    const std::int64_t left = block.n - column;
    const bool leaves_one = widest_tile > 2 && left > widest && left <= widest + lanes<T>;
    panel.n = leaves_one ? widest - lanes<T> : std::min(left, widest);
    panel.b = block.b.from(0, column);
    panel.c = block.c + column;
    panel.bias = block.bias != nullptr ? block.bias + column : nullptr;
    if (!reads_in_place(panel)) {
      if (packed_b.data() == nullptr) packed_b = detail::Scratch<T>(deepest_block * widest);
      const std::int64_t stride = detail::round_up(panel.n, lanes<T>);
      // Lanes past the last column are never stored, but stale subnormals in them would be slow.
      for (std::int64_t row = 1; stride != panel.n && row <= panel.k; ++row) {
        store(hn::Zero(Tag<T>()), packed_b.data() + row * stride - lanes<T>);
      }
      pack_matrix(panel.b, panel.k, panel.n, packed_b.data(), stride);
      panel.b = {packed_b.data(), stride};
    }
    multiply_panel(panel);
  }
}

// A tile reads a transposed A down a column. Lines a multiple of 1 KiB apart share a few cache sets and evict each
// other, which is worth a copy if several panels will read them.
template <class T> bool thrashes(const Gemm<T>& block) {
  return block.a.column_stride * sizeof(T) % 1024 == 0 && block.a.row_stride == 1 && block.k > 32 &&
         block.n > 4 * widest_tile * lanes<T>;
}

template <class T> void multiply(const Gemm<T>& job) {
  // Blocks of even size, so that the last one is not a sliver.
  constexpr std::int64_t tallest = tallest_block * sizeof(float) / sizeof(T);
  const auto even_part = [](std::int64_t total, std::int64_t most, std::int64_t unit) {
    return total <= most ? total : detail::round_up(detail::ceil_div(total, detail::ceil_div(total, most)), unit);
  };
  const std::int64_t depth = even_part(job.k, deepest_block, 16);
  const std::int64_t height = even_part(job.m, tallest, 24);
  detail::Scratch<T> packed_a;
  detail::Scratch<T> packed_b;
  for (std::int64_t row = 0; row < job.m; row += height) {
    for (std::int64_t at = 0; at == 0 || at < job.k; at += std::max<std::int64_t>(depth, 1)) {
      Gemm<T> block{std::min(height, job.m - row),
                    job.n,
                    std::min(depth, job.k - at),
                    job.a.from(row, at),
                    job.b.from(at, 0),
                    job.c + row * job.c_stride,
                    job.c_stride,
                    at == 0 ? job.bias : nullptr,
                    job.accumulate || at > 0};
      if (thrashes(block)) {
        if (packed_a.data() == nullptr) packed_a = detail::Scratch<T>(height * depth);
        pack_matrix(block.a, block.m, block.k, packed_a.data(), depth);
        block.a = {packed_a.data(), depth};
      }
      multiply_block(block, packed_b);
    }
  }
}

void multiply_f32(const Gemm<float>& job) { multiply(job); }
void multiply_f64(const Gemm<double>& job) { multiply(job); }
void pack_f32(Matrix<float> from, std::int64_t rows, std::int64_t columns, float* to, std::int64_t stride) {
  pack_matrix(from, rows, columns, to, stride);
}
void pack_f64(Matrix<double> from, std::int64_t rows, std::int64_t columns, double* to, std::int64_t stride) {
  pack_matrix(from, rows, columns, to, stride);
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {
namespace {

HWY_EXPORT(multiply_f32);
HWY_EXPORT(multiply_f64);
HWY_EXPORT(pack_f32);
HWY_EXPORT(pack_f64);

// Threads take whole tiles of the longer side, so that less of what both must read is read twice.
template <class T, class Multiply> void multiply_threaded(const Gemm<T>& job, Multiply multiply) {
  const bool by_rows = job.m >= job.n;
  const std::int64_t side = by_rows ? job.m : job.n;
  const std::int64_t unit = by_rows ? 8 : 16;
  const std::int64_t cost = unit * (by_rows ? job.n : job.m) * job.k / multiply_adds_per_unit;
  if (job.m == 0 || job.n == 0) return;
  detail::parallel_for(detail::ceil_div(side, unit), cost, [&](std::int64_t first, std::int64_t last) {
    const std::int64_t begin = first * unit;
    Gemm<T> part = job;
    (by_rows ? part.m : part.n) = std::min(last * unit, side) - begin;
    if (by_rows) {
      part.a = job.a.from(begin, 0);
      part.c += begin * job.c_stride;
    } else {
      part.b = job.b.from(0, begin);
      part.c += begin;
      if (job.bias != nullptr) part.bias += begin;
    }
    multiply(part);
  });
}

}  // namespace

void gemm(const Gemm<float>& job) { multiply_threaded(job, HWY_DYNAMIC_DISPATCH(multiply_f32)); }
void gemm(const Gemm<double>& job) { multiply_threaded(job, HWY_DYNAMIC_DISPATCH(multiply_f64)); }

void pack(const Matrix<float>& from, std::int64_t rows, std::int64_t columns, float* to, std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(pack_f32)(from, rows, columns, to, stride);
}

void pack(const Matrix<double>& from, std::int64_t rows, std::int64_t columns, double* to, std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(pack_f64)(from, rows, columns, to, stride);
}

}  // namespace lacuna::kernels
#endif
