#include "ops/src/spatial/pooling.hpp"

#include "core/src/dispatch.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/simd/targets.hpp"
#include "ops/src/spatial/wide_windows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/spatial/pooling.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/spatial/taps-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// A fold sees the taps of neighbouring windows, from the last to the first.
template <class T> struct Largest {
  HWY_INLINE Largest() : best(splat<Vec<T>>(-infinity)), where(same_position<T>(-1)) {}

  // An equal value wins too, so the first of a tie is kept, and even -inf has a position.
  HWY_INLINE void take(Vec<T> values, Mask<T> inside, Positions<T> positions) {
    const Mask<T> wins = hn::And(inside, hn::Or(hn::Ge(values, best), hn::IsNaN(values)));
    best = hn::IfThenElse(wins, values, best);
    where = hn::IfThenElse(hn::RebindMask(PositionTag<T>(), wins), positions, where);
  }
  HWY_INLINE void end_row() {}

  HWY_INLINE void write(T* values, std::uint32_t* positions, std::int64_t at, std::int64_t room) const {
    store(best, values + at, room);
    if constexpr (sizeof(T) == sizeof *positions) {
      store(where, positions + at, room);
    } else {
      const hn::Rebind<std::uint32_t, Tag<T>> narrow;
      if (room >= lanes<T>) return hn::StoreU(hn::TruncateTo(narrow, where), narrow, positions + at);
      store_first(hn::TruncateTo(narrow, where), narrow, positions + at, room);
    }
  }

  Vec<T> best;
  Positions<T> where;
};

// Rows are summed apart, which keeps the error of a large window small.
template <class T> struct Total {
  HWY_INLINE Total() : row(hn::Zero(Tag<T>())), total(row) {}

  HWY_INLINE void take(Vec<T> values, Mask<T> inside, Positions<T>) { row = row + hn::IfThenElseZero(inside, values); }
  HWY_INLINE void end_row() {
    total = total + row;
    row = hn::Zero(Tag<T>());
  }
  HWY_INLINE void write(T* values, std::uint32_t*, std::int64_t at, std::int64_t room) const {
    store(total, values + at, room);
  }

  Vec<T> row;
  Vec<T> total;
};

// Planes go through together, to share the work of finding each tap.
constexpr int planes_at_once = 4;

// The planes from `first` on. If they run out, the last one is done again.
template <class T, class Fold, int Stride> HWY_NOINLINE void fold_planes(const PoolJob& job, std::int64_t first) {
  const SlidingAxis rows = job.windows.rows;
  const SlidingAxis columns = job.windows.columns;
  const TapReader<T, Stride> reader(std::span(static_cast<const T*>(job.planes), job.size), columns);
  auto* const values = static_cast<T*>(job.values);
  auto* const positions = reinterpret_cast<std::uint32_t*>(job.positions);
  std::int64_t sources[planes_at_once];
  std::int64_t targets[planes_at_once];
  for (int i = 0; i < planes_at_once; ++i) {
    sources[i] = std::min(first + i, job.end - 1) * job.windows.cells();
    targets[i] = std::min(first + i, job.end - 1) * job.windows.count();
  }
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const SlidingAxis::Range tap_rows = rows.taps_inside(row);
    for (std::int64_t at = 0; at < columns.count; at += lanes<T>) {
      const auto fold_with = [&](const auto& read) HWY_ATTR {
        Fold folds[planes_at_once];
        for (std::int64_t tap_row = tap_rows.end - 1; tap_row >= tap_rows.begin; --tap_row) {
          const std::int64_t line = rows.position(row, tap_row) * columns.extent;
          for (std::int64_t tap = columns.taps - 1; tap >= 0; --tap) {
            const std::int64_t column = columns.position(at, tap);
            const Positions<T> lane_columns = reader.columns(column);
#pragma GCC unroll 4
            for (int i = 0; i < planes_at_once; ++i) {
              folds[i].take(read(sources[i] + line + column), reader.inside(lane_columns),
                            lane_columns + same_position<T>(line));
            }
          }
#pragma GCC unroll 4
          for (Fold& fold : folds) fold.end_row();
        }
        // A store may run over into the next row, which is written afterwards, but not into the next plane.
        const std::int64_t window = row * columns.count + at;
#pragma GCC unroll 4
        for (int i = 0; i < planes_at_once; ++i) {
          folds[i].write(values, positions, targets[i] + window, rows.count * columns.count - window);
        }
      };
      const auto cell = [&](std::int64_t tap_row, std::int64_t tap) {
        return rows.position(row, tap_row) * columns.extent + columns.position(at, tap);
      };
      if (reader.is_whole(sources[0] + cell(tap_rows.begin, 0)) &&
          reader.is_whole(sources[planes_at_once - 1] + cell(tap_rows.end - 1, columns.taps - 1))) {
        fold_with([&](std::int64_t source) HWY_ATTR { return reader.read_whole(source); });
      } else {
        fold_with([&](std::int64_t source) HWY_ATTR { return reader.read(source, columns.count - at); });
      }
    }
  }
}

template <class T, class Fold> void fold_windows(const PoolJob& job) {
  const std::int64_t stride = job.windows.columns.stride;
  const auto fold = stride == 1   ? fold_planes<T, Fold, 1>
                    : stride == 2 ? fold_planes<T, Fold, 2>
                                  : fold_planes<T, Fold, any_stride>;
  for (std::int64_t first = job.begin; first < job.end; first += planes_at_once) fold(job, first);
}

template <class T> void pool_as(const PoolJob& job) {
  job.positions != nullptr ? fold_windows<T, Largest<T>>(job) : fold_windows<T, Total<T>>(job);
}

void pool_job(const PoolJob& job) {
  detail::dispatch<is_floating>(job.dtype, [&]<class T>() { pool_as<T>(job); });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {
namespace {

HWY_EXPORT(pool_job);

void pool(const Windows& windows, const TensorView& planes, const TensorRef& values, std::int32_t* positions) {
  if (values.size() == 0) return;
  detail::require_floating(values.dtype());
  const Packed packed(planes);
  const std::int64_t cost = 2 * windows.count() * std::min(windows.taps(), windows.cells());
  detail::parallel_for(values.size() / windows.count(), cost, [&](std::int64_t begin, std::int64_t end) {
    HWY_DYNAMIC_DISPATCH(pool_job)
    ({windows, values.dtype(), packed.bytes(), planes.size(), begin, end, values.bytes(), positions});
  });
}

}  // namespace

void max_pool(const Windows& windows, const TensorView& planes, const TensorRef& largest, const TensorRef& positions) {
  pool(windows, planes, largest, positions.data<std::int32_t>());
}

void sum_pool(const Windows& windows, const TensorView& planes, const TensorRef& sums) {
  if (would_drift(windows, sums.dtype())) return run_in_f64(sum_pool, windows, planes, sums);
  pool(windows, planes, sums, nullptr);
}

}  // namespace lacuna::kernels
#endif
