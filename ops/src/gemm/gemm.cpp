#include "ops/src/gemm/gemm.hpp"

#include <algorithm>

#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "lacuna/core/detail/small_vector.hpp"
#include "ops/src/gemm/parts.hpp"
#include "ops/src/reduce/running_sums.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/gemm/gemm.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/gemm/tiles-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

using detail::ceil_div;
using detail::round_up;
using detail::Scratch;

// The columns of B that stay in the second-level cache, and the rows of A that meet all of them before the next do.
template <class T> constexpr std::int64_t widest_block = 2048 / sizeof(T);
constexpr std::int64_t strip_rows = 48;
template <class T> constexpr std::int64_t widest_panel = widest_tile* lanes<T>;

// Blocks of even size, so that the last one is not a sliver.
std::int64_t even_part(std::int64_t total, std::int64_t most, std::int64_t unit) {
  return total <= most ? total : round_up(ceil_div(total, ceil_div(total, most)), unit);
}

template <class T> HWY_INLINE bool transposes_in_registers(const Gemm<T>& job) {
  return job.m <= few_rows && job.k >= block_lanes<T> && job.b.row_stride == 1 && job.b.column_stride != 1 && job.n > 1;
}

// A packed panel lies in few pages and spreads over the cache's sets, but copying it pays only if it is used often.
template <class T> HWY_INLINE bool reads_in_place(const Gemm<T>& panel) {
  if ((panel.b.column_stride != 1 && panel.n > 1) || (!has_masked_memory && panel.n % lanes<T> != 0)) return false;
  const bool aligned =
      (reinterpret_cast<std::uintptr_t>(panel.b.data) | panel.b.row_stride * sizeof(T)) % sizeof(Vec<T>) == 0;
  const bool compact = panel.b.row_stride == panel.n || panel.k * std::abs(panel.b.row_stride) * sizeof(T) <= 64 << 10;
  const bool collides = panel.b.row_stride * sizeof(T) % 1024 == 0;
  return panel.m <= (collides ? 16 : 64) || (aligned && compact);
}

// Gives `panel` a B that `multiply_panel` can read: its own, or a copy at element `at` of a `buffer` of `size`.
template <class T>
HWY_INLINE void make_readable(Gemm<T>& panel, Scratch<T>& buffer, std::int64_t size, std::int64_t at) {
  if (reads_in_place(panel)) return;
  if (buffer.data() == nullptr) buffer = Scratch<T>(size);
  T* packed = buffer.data() + at;
  const std::int64_t stride = round_up(panel.n, lanes<T>);
  // Lanes past the last column are never stored, but stale subnormals in them would be slow.
  for (std::int64_t row = 1; !has_masked_memory && stride != panel.n && row <= panel.k; ++row) {
    store(hn::Zero(Tag<T>()), packed + row * stride - lanes<T>);
  }
  pack_matrix(panel.b, panel.k, panel.n, packed, stride);
  panel.b = {packed, stride};
}

// Five vectors are cut as three and two, since a tile of one vector is bound by its loads.
template <class T> HWY_INLINE std::int64_t next_panel_width(std::int64_t left) {
  const bool leaves_one = widest_tile > 2 && left > widest_panel<T> && left <= widest_panel<T> + lanes<T>;
  return leaves_one ? widest_panel<T> - lanes<T> : std::min(left, widest_panel<T>);
}

// Each panel of B meets all of A while it is fresh in the cache.
template <class T> HWY_INLINE void multiply_by_panels(const Gemm<T>& block) {
  Scratch<T> packed_b;
  for (std::int64_t column = 0; column < block.n;) {
    Gemm<T> panel = columns_of(block, column, next_panel_width<T>(block.n - column));
    make_readable(panel, packed_b, deepest_block * widest_panel<T>, 0);
    multiply_panel(panel);
    column += panel.n;
  }
}

// A tile reads a transposed A down a column. Lines a multiple of 1 KiB apart share a few cache sets and evict each
// other, which is worth a copy if several panels will read them.
template <class T> HWY_INLINE bool thrashes(const Gemm<T>& block) {
  return block.a.column_stride * sizeof(T) % 1024 == 0 && block.a.row_stride == 1 && block.k > 32 &&
         block.n > 2 * widest_panel<T>;
}

// For a tall A, which is then read only once: each strip of it meets every panel of at most `widest_block` columns.
template <class T> HWY_NOINLINE void multiply_by_strips(const Gemm<T>& block) {
  Scratch<T> packed_b;
  detail::SmallVector<Gemm<T>, 8> panels;
  for (std::int64_t column = 0; column < block.n; column += panels.back().n) {
    panels.push_back(columns_of(block, column, next_panel_width<T>(block.n - column)));
    make_readable(panels.back(), packed_b, block.k * round_up(block.n, lanes<T>), block.k * column);
  }
  const Scratch<T> packed_a(thrashes(block) ? strip_rows * deepest_block : 0);
  for (std::int64_t row = 0; row < block.m; row += strip_rows) {
    const std::int64_t rows = std::min(strip_rows, block.m - row);
    Matrix<T> a = block.a.from(row, 0);
    if (packed_a.data() != nullptr) {
      pack_matrix(a, rows, block.k, packed_a.data(), deepest_block);
      a = {packed_a.data(), deepest_block};
    }
    for (const Gemm<T>& panel : panels) {
      Gemm<T> part = rows_of(panel, row, rows);
      part.a = a;
      multiply_panel(part);
    }
  }
}

// The last columns of a single row, in a tile that reaches back over finished ones, which are then put back. That
// costs less than packing the few that are left.
template <class T, int Vectors> HWY_INLINE void finish_row(const Gemm<T>& row, std::int64_t done) {
  const Gemm<T> tile = columns_of(row, row.n - Vectors * lanes<T>, Vectors * lanes<T>);
  T finished[Vectors * lanes<T>];
  T* const end = std::copy(tile.c, row.c + done, finished);
  multiply_rows<T, 1, Vectors>(tile, 0);
  std::copy(finished, end, tile.c);
}

// The first columns of a single row, in tiles that are wider than a panel. It gives their number.
template <class T> HWY_NOINLINE std::int64_t multiply_row_widely(const Gemm<T>& row) {
  std::int64_t column = 0;
  const auto tiles = [&](std::int64_t vectors, void (*multiply)(const Gemm<T>&)) {
    for (; column + vectors * lanes<T> <= row.n; column += vectors * lanes<T>)
      multiply(columns_of(row, column, vectors * lanes<T>));
  };
  if (row.b.column_stride == 1 && row.n >= 4 * lanes<T>) {
    tiles(8, [](const Gemm<T>& tile) { multiply_rows<T, 1, 8>(tile, 0); });
    if (column > 0 && row.n - column > 4 * lanes<T>) {
      finish_row<T, 8>(row, column);
    } else {
      tiles(4, [](const Gemm<T>& tile) { multiply_rows<T, 1, 4>(tile, 0); });
      if (column < row.n) finish_row<T, 4>(row, column);
    }
    return row.n;
  }
  if (transposes_in_registers(row) && row.a.column_stride == 1) tiles(4, transposing_row<T, 4>);
  return column;
}

template <class T> HWY_INLINE void multiply_block(Gemm<T> block) {
  if (block.m == 1) {
    const std::int64_t done = multiply_row_widely(block);
    if (done == block.n) return;
    block = columns_of(block, done, block.n - done);
  }
  if (transposes_in_registers(block)) {
    for (std::int64_t column = 0; column < block.n; column += 2 * lanes<T>) {
      multiply_transposing(columns_of(block, column, std::min(2 * lanes<T>, block.n - column)));
    }
  } else if (block.m <= 2 * strip_rows || block.n <= widest_panel<T>) {
    multiply_by_panels(block);
  } else {
    const std::int64_t width = even_part(block.n, widest_block<T>, widest_panel<T>);
    for (std::int64_t column = 0; column < block.n; column += width) {
      multiply_by_strips(columns_of(block, column, std::min(width, block.n - column)));
    }
  }
}

// With vectors along the rows of C.
template <class T> HWY_NOINLINE void multiply_across(const Gemm<T>& job) {
  const std::int64_t depth = even_part(job.k, deepest_block, 16);
  for (std::int64_t at = 0; at == 0 || at < job.k; at += std::max<std::int64_t>(depth, 1)) {
    multiply_block(terms_of(job, at, std::min(depth, job.k - at)));
  }
}

// With vectors down the columns of C: its transpose is computed in a buffer, a strip at a time. The bits are the same.
template <class T> HWY_NOINLINE void multiply_down(const Gemm<T>& job) {
  constexpr std::int64_t buffer_elements = 16 << 10;
  const bool adds = job.bias != nullptr || job.accumulate;
  const std::int64_t strip = job.m * job.n <= buffer_elements
                                 ? round_up(job.m, lanes<T>)
                                 : round_up(ceil_div(buffer_elements, job.n), widest_panel<T>);
  const Scratch<T> buffer(job.n * strip);
  for (std::int64_t row = 0; row < job.m; row += strip) {
    const Gemm<T> part = rows_of(job, row, std::min(strip, job.m - row));
    if (adds) {
      const Matrix<T> addend = job.bias != nullptr ? Matrix<T>{job.bias, 0} : Matrix<T>{part.c, part.c_stride};
      pack_matrix(addend.transposed(), part.n, part.m, buffer.data(), strip);
    }
    multiply_across<T>(
        {part.n, part.m, part.k, part.b.transposed(), part.a.transposed(), buffer.data(), strip, nullptr, adds});
    pack_matrix(Matrix<T>{buffer.data(), strip}.transposed(), part.m, part.n, part.c, part.c_stride);
  }
}

// Whether `multiply_down` is clearly faster, as it is when C is narrow or when it spares transposing a large B.
template <class T> HWY_INLINE bool is_faster_down(const Gemm<T>& job) {
  // Costs are in vector multiply-adds.
  constexpr std::int64_t transposing = 5;
  constexpr std::int64_t transposing_in_registers = 2;
  constexpr std::int64_t setting_up = 200;
  const std::int64_t row_vectors = ceil_div(job.n, lanes<T>);
  const std::int64_t column_vectors = ceil_div(job.m, lanes<T>);
  const std::int64_t across = job.k * row_vectors * (job.m + (job.b.column_stride == 1 ? 0 : transposing));
  const std::int64_t transposing_a = job.a.row_stride == 1 ? 0 : job.n == 1 ? transposing_in_registers : transposing;
  const std::int64_t down = job.k * column_vectors * (job.n + transposing_a);
  const std::int64_t copies = job.bias != nullptr || job.accumulate ? 2 : 1;
  return down + copies * job.m * row_vectors * transposing + setting_up < across - across / 32;
}

template <class T> HWY_INLINE void multiply(const Gemm<T>& job) {
  if (is_faster_down(job)) return multiply_down(job);
  // A few columns past the last whole vector would leave most of another one idle. One row waits for memory anyway.
  const std::int64_t ragged = job.m > 1 ? job.n % lanes<T> : 0;
  if (ragged == 0 || ragged == job.n || !is_faster_down(columns_of(job, job.n - ragged, ragged)))
    return multiply_across(job);
  multiply_across(columns_of(job, 0, job.n - ragged));
  multiply_down(columns_of(job, job.n - ragged, ragged));
}

void multiply_f32(const Gemm<float>& job) { multiply(job); }
void multiply_f64(const Gemm<double>& job) { multiply(job); }
void pack_f32(const Matrix<float>& from, std::int64_t rows, std::int64_t columns, float* to, std::int64_t stride) {
  pack_matrix(from, rows, columns, to, stride);
}
void pack_f64(const Matrix<double>& from, std::int64_t rows, std::int64_t columns, double* to, std::int64_t stride) {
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
    const std::int64_t count = std::min(last * unit, side) - begin;
    multiply(by_rows ? rows_of(job, begin, count) : columns_of(job, begin, count));
  });
}

}  // namespace

// Blocks of terms are added to C one after another, so a product with too many of them is halved.
void gemm(const Gemm<float>& job) {
  if (job.k <= longest_f32_run * deepest_block) return multiply_threaded(job, HWY_DYNAMIC_DISPATCH(multiply_f32));
  const std::int64_t half = job.k / 2;
  const detail::Scratch<float> rest(job.m * job.n);
  gemm(terms_of(job, 0, half));
  gemm(Gemm<float>{job.m, job.n, job.k - half, job.a.from(0, half), job.b.from(half, 0), rest.data(), job.n});
  for (std::int64_t row = 0; row < job.m; ++row) {
    for (std::int64_t column = 0; column < job.n; ++column) {
      job.c[row * job.c_stride + column] += rest[row * job.n + column];
    }
  }
}

void gemm(const Gemm<double>& job) { multiply_threaded(job, HWY_DYNAMIC_DISPATCH(multiply_f64)); }

void pack(const Matrix<float>& from, std::int64_t rows, std::int64_t columns, float* to, std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(pack_f32)(from, rows, columns, to, stride);
}

void pack(const Matrix<double>& from, std::int64_t rows, std::int64_t columns, double* to, std::int64_t stride) {
  HWY_DYNAMIC_DISPATCH(pack_f64)(from, rows, columns, to, stride);
}

}  // namespace lacuna::kernels
#endif
