// The innermost loops of GEMM, which keep a tile of C in registers. In every one, an element's terms are added one by
// one in the order of k. Highway includes this once per target.
#if defined(LACUNA_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_TILES_INL
#undef LACUNA_TILES_INL
#else
#define LACUNA_TILES_INL
#endif

#include <bit>

#include "ops/src/gemm/pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {

// A tile's accumulators, one row of B and one broadcast of A must fit the registers: 6 x 4 + 4 + 1 of the 32 of AVX-512
// and NEON, and 6 x 2 + 2 + 1 of AVX2's 16. A narrower tile takes more rows, to keep enough multiply-adds in flight.
inline constexpr int widest_tile = vector_registers / 8;
constexpr int tile_rows(int vectors) { return vectors == widest_tile ? 6 : 8; }

// From this many terms on, a tile takes long enough to fetch its part of C from a far cache meanwhile.
inline constexpr std::int64_t long_depth = 128;

template <class T, int Rows, int Vectors> class Tile {
 public:
  HWY_INLINE Tile() {
#pragma GCC unroll 32
    for (int i = 0; i < Rows * Vectors; ++i) sums_[i / Vectors][i % Vectors] = hn::Zero(Tag<T>());
  }

  /// Adds the outer product of a column of A, whose elements are `a_stride` apart, and `Count` vectors of a row of B.
  template <int Count> HWY_INLINE void add(const T* a, std::int64_t a_stride, const Vec<T>* b, int first_vector = 0) {
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row) {
      const Vec<T> factor = hn::Set(Tag<T>(), a[row * a_stride]);
#pragma GCC unroll 8
      for (int v = 0; v < Count; ++v) {
        sums_[row][first_vector + v] = hn::MulAdd(factor, b[v], sums_[row][first_vector + v]);
      }
    }
  }

  static HWY_INLINE void prefetch(const T* c, std::int64_t stride) {
    for (int row = 0; row < Rows; ++row) {
      for (int v = 0; v < Vectors; ++v) __builtin_prefetch(c + row * stride + v * lanes<T>);
    }
  }

  /// Stores the sums plus the job's addend at `c`. The job's n columns reach into the last vector.
  HWY_INLINE void finish(const Gemm<T>& job, T* c) {
    const std::int64_t last_count = job.n - (Vectors - 1) * lanes<T>;
    if (job.bias != nullptr || job.accumulate) {
      const T* addend = job.bias != nullptr ? job.bias : c;
      const std::int64_t stride = job.bias != nullptr ? 0 : job.c_stride;
#pragma GCC unroll 8
      for (int row = 0; row < Rows; ++row, addend += stride) {
#pragma GCC unroll 8
        for (int v = 0; v < Vectors; ++v) {
          sums_[row][v] = sums_[row][v] + load(addend + v * lanes<T>, v + 1 < Vectors ? lanes<T> : last_count);
        }
      }
    }
#pragma GCC unroll 8
    for (int row = 0; row < Rows; ++row, c += job.c_stride) {
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) store(sums_[row][v], c + v * lanes<T>, v + 1 < Vectors ? lanes<T> : last_count);
    }
  }

 private:
  Vec<T> sums_[Rows][Vectors];
};

// All rows from `row` on of a panel, in tiles of `Rows` and then of smaller powers of two.
template <class T, int Rows, int Vectors> HWY_NOINLINE void multiply_rows(const Gemm<T>& panel, std::int64_t row) {
  const Gemm<T> job = panel;  // A local copy, which stores to C cannot be taken to change.
  const std::int64_t last_count = job.n - (Vectors - 1) * lanes<T>;
  for (; row + Rows <= job.m; row += Rows) {
    Tile<T, Rows, Vectors> tile;
    const T* a = job.a.from(row, 0).data;
    const T* b = job.b.data;
    if (job.accumulate && job.k >= long_depth) tile.prefetch(job.c + row * job.c_stride, job.c_stride);
    for (std::int64_t left = job.k; left > 0; --left, a += job.a.column_stride, b += job.b.row_stride) {
      Vec<T> across[Vectors];
#pragma GCC unroll 8
      for (int v = 0; v < Vectors; ++v) {
        const T* source = b + v * lanes<T>;
        across[v] = has_masked_memory && v + 1 == Vectors ? load_first(Tag<T>(), source, last_count) : load(source);
      }
      tile.template add<Vectors>(a, job.a.row_stride, across);
    }
    tile.finish(job, job.c + row * job.c_stride);
  }
  if constexpr (Rows > 1) {
    if (row < job.m) multiply_rows<T, std::bit_floor(Rows - 1U), Vectors>(panel, row);
  }
}

/// A job of at most `widest_tile` vectors, whose B has contiguous rows. Unless the target has masked loads, they must
/// be padded to whole vectors.
template <class T, int Vectors = widest_tile> HWY_INLINE void multiply_panel(const Gemm<T>& panel) {
  if constexpr (Vectors > 1) {
    if (panel.n <= (Vectors - 1) * lanes<T>) return multiply_panel<T, Vectors - 1>(panel);
  }
  multiply_rows<T, tile_rows(Vectors), Vectors>(panel, 0);
}

// One row, whose few sums would each wait for their last term. So it has more of them, and each takes a cache line of
// terms in its turn.
template <class T, int Vectors> HWY_NOINLINE void transposing_row(const Gemm<T>& panel) {
  constexpr std::int64_t line = 64 / sizeof(T);
  const Gemm<T> job = panel;
  Tile<T, 1, Vectors> tile;
  const auto add_blocks = [&]<int Terms>(std::int64_t start, std::int64_t first) HWY_ATTR {
    const T* columns = job.b.data + start;
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v, columns += lanes<T> * job.b.column_stride) {
#pragma GCC unroll 4
      for (int block = 0; block < Terms; block += block_lanes<T>) {
        const auto across = load_transposed(columns + block, job.b.column_stride, lanes<T>);
#pragma GCC unroll 4
        for (int i = 0; i < block_lanes<T>; ++i) {
          if (i >= first) tile.template add<1>(job.a.data + start + block + i, 0, &across[i], v);
        }
      }
    }
  };
  std::int64_t at = 0;
  for (; at + line <= job.k; at += line) add_blocks.template operator()<line>(at, 0);
  // The last block may overlap the one before.
  for (; at < job.k; at += block_lanes<T>) {
    const std::int64_t start = std::min(at, job.k - block_lanes<T>);
    add_blocks.template operator()<block_lanes<T>>(start, at - start);
  }
  tile.finish(job, job.c);
}

template <class T, int Rows, int Vectors> HWY_NOINLINE void transposing_tile(const Gemm<T>& panel) {
  const Gemm<T> job = panel;
  Tile<T, Rows, Vectors> tile;
  std::int64_t at = 0;
  for (; at + block_lanes<T> <= job.k; at += block_lanes<T>) {
#pragma GCC unroll 2
    for (int v = 0; v < Vectors; ++v) {
      const std::int64_t count = v + 1 < Vectors ? lanes<T> : job.n - v * lanes<T>;
      const auto across =
          load_transposed(job.b.data + at + v * lanes<T> * job.b.column_stride, job.b.column_stride, count);
#pragma GCC unroll 4
      for (int i = 0; i < block_lanes<T>; ++i)
        tile.template add<1>(job.a.from(0, at + i).data, job.a.row_stride, &across[i], v);
    }
  }
  // The last few terms are the end of a block that overlaps the one before.
  if (at < job.k) {
    const std::int64_t start = job.k - block_lanes<T>;
#pragma GCC unroll 2
    for (int v = 0; v < Vectors; ++v) {
      const std::int64_t count = v + 1 < Vectors ? lanes<T> : job.n - v * lanes<T>;
      const auto across = load_transposed(job.b.from(start, v * lanes<T>).data, job.b.column_stride, count);
#pragma GCC unroll 4
      for (int i = 1; i < block_lanes<T>; ++i) {
        if (start + i >= at) tile.template add<1>(job.a.from(0, start + i).data, job.a.row_stride, &across[i], v);
      }
    }
  }
  tile.finish(job, job.c);
}

/// A job of a few rows and at most two vectors, whose B has contiguous columns of at least `block_lanes`. B is used so
/// few times that it is transposed in registers and never stored.
template <class T, int Rows = few_rows> HWY_INLINE void multiply_transposing(const Gemm<T>& panel) {
  if constexpr (Rows > 1) {
    if (panel.m < Rows) return multiply_transposing<T, Rows - 1>(panel);
  }
  if (panel.n <= lanes<T>) return transposing_tile<T, Rows, 1>(panel);
  transposing_tile<T, Rows, 2>(panel);
}

}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
