#include "ops/src/gather/rows.hpp"

#include <algorithm>
#include <cstring>

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/walk.hpp"
#include "lacuna/core/tensor.hpp"
#include "ops/src/elementwise/map.hpp"
#include "ops/src/gather/repeats.hpp"
#include "ops/src/gather/row_job.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/gather/rows.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// Each of these acts on one row of `bytes`. Short rows, such as a point's coordinates, get a length that the compiler
// knows, since a loop or a call would cost several times as much as the move.

template <std::int64_t Bytes> struct CopyShort {
  static constexpr std::int64_t bytes = Bytes;
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const { std::memcpy(to, from, Bytes); }
};

struct CopyAny {
  std::int64_t bytes;
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const { std::memcpy(to, from, bytes); }
};

// For at least a vector's length. The last vector may overlap the one before.
struct CopyVectors {
  static constexpr std::int64_t step = lanes<std::uint8_t>;
  std::int64_t bytes;
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    const auto* source = reinterpret_cast<const std::uint8_t*>(from);
    auto* target = reinterpret_cast<std::uint8_t*>(to);
    for (std::int64_t at = 0; at < bytes - step; at += step) store(load(source + at), target + at);
    store(load(source + bytes - step), target + bytes - step);
  }
};

template <class T, int Width> struct AddShort {
  static constexpr std::int64_t bytes = Width * sizeof(T);
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    for (int i = 0; i < Width; ++i) reinterpret_cast<T*>(to)[i] += reinterpret_cast<const T*>(from)[i];
  }
};

template <class T> struct AddVectors {
  std::int64_t bytes;
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    const auto* source = reinterpret_cast<const T*>(from);
    auto* target = reinterpret_cast<T*>(to);
    auto left = static_cast<std::int64_t>(static_cast<std::size_t>(bytes) / sizeof(T));
    for (; left >= lanes<T>; left -= lanes<T>, source += lanes<T>, target += lanes<T>) {
      store(load(target) + load(source), target);
    }
    if constexpr (has_masked_memory) {
      if (left > 0) store(load(target, left) + load(source, left), target, left);
    } else {
      for (; left > 0; --left) *target++ += *source++;
    }
  }
};

// From a list in f32 to a table in f64.
struct AddWidened {
  std::int64_t bytes;
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    const auto* source = reinterpret_cast<const float*>(from);
    auto* target = reinterpret_cast<double*>(to);
    const hn::Rebind<float, Tag<double>> narrow;
    auto left = static_cast<std::int64_t>(static_cast<std::size_t>(bytes) / sizeof(float));
    for (; left >= lanes<double>; left -= lanes<double>, source += lanes<double>, target += lanes<double>) {
      store(load(target) + hn::PromoteTo(Tag<double>(), hn::LoadU(narrow, source)), target);
    }
    for (; left > 0; --left) *target++ += *source++;
  }
};

struct CombineByLoop {
  std::int64_t bytes;
  std::int64_t width;
  Loop loop;
  HWY_INLINE void operator()(const std::byte* from, std::byte* to) const {
    const std::byte* operands[] = {to, from};
    loop(operands, to, width);
  }
};

enum class Direction : std::uint8_t { gather, scatter };

template <Direction Way, class Move> HWY_NOINLINE void move_rows(const RowJob& job, const Move move) {
  // Locals, because a store of bytes could change anything that is read through a reference.
  const std::int64_t count = job.map.count;
  const std::int64_t low = job.low;
  const auto span = static_cast<std::uint64_t>(job.high - low);
  const std::int64_t row_bytes = std::same_as<Move, AddWidened> ? 2 * move.bytes : move.bytes;  // In the table.
  const std::int64_t table_bytes = job.map.height * row_bytes;
  const std::int64_t first_table = job.begin / count;
  const std::int64_t* rows = job.map.rows.data() + first_table / job.map.repeats * count;
  const std::byte* source =
      job.source + (Way == Direction::gather ? first_table * table_bytes : job.begin * move.bytes);
  std::byte* target = job.target + (Way == Direction::gather ? job.begin * move.bytes : first_table * table_bytes);

  std::int64_t repeat = first_table % job.map.repeats;
  for (std::int64_t left = job.end - job.begin, at = job.begin % count; left > 0; at = 0) {
    const std::int64_t stop = std::min(count, at + left);
    left -= stop - at;
#pragma GCC unroll 4
    for (; at < stop; ++at) {
      const std::int64_t row = rows[at];
      if constexpr (Way == Direction::gather) {
        if (HWY_LIKELY(row >= 0)) {
          move(source + row * row_bytes, target);
        } else {
          std::memset(target, 0, move.bytes);
        }
        target += move.bytes;
      } else {
        if (HWY_LIKELY(static_cast<std::uint64_t>(row - low) < span)) move(source, target + row * row_bytes);
        source += move.bytes;
      }
    }
    if constexpr (Way == Direction::gather) {
      source += table_bytes;
    } else {
      target += table_bytes;
    }
    if (++repeat == job.map.repeats) {
      repeat = 0;
      rows += count;
    }
  }
}

template <Direction Way> void copy_rows(const RowJob& job) {
  const std::int64_t bytes = job.map.width * size_of(job.dtype);
  if (bytes == 1) return move_rows<Way>(job, CopyShort<1>());
  if (bytes == 4) return move_rows<Way>(job, CopyShort<4>());
  if (bytes == 8) return move_rows<Way>(job, CopyShort<8>());
  if (bytes == 12) return move_rows<Way>(job, CopyShort<12>());
  if (bytes == 16) return move_rows<Way>(job, CopyShort<16>());
  if (bytes >= CopyVectors::step && CopyVectors::step > 1) return move_rows<Way>(job, CopyVectors{bytes});
  move_rows<Way>(job, CopyAny{bytes});
}

template <class T> void add_rows(const RowJob& job) {
  if (job.map.width == 1) return move_rows<Direction::scatter>(job, AddShort<T, 1>());
  if (job.map.width == 2) return move_rows<Direction::scatter>(job, AddShort<T, 2>());
  if (job.map.width == 3) return move_rows<Direction::scatter>(job, AddShort<T, 3>());
  move_rows<Direction::scatter>(job, AddVectors<T>{job.map.width * size_of(job.dtype)});
}

void gather_job(const RowJob& job) { copy_rows<Direction::gather>(job); }

void add_widened_job(const RowJob& job) {
  move_rows<Direction::scatter>(job, AddWidened{job.map.width * size_of(job.dtype)});
}

void scatter_job(const RowJob& job, std::optional<Function> combine) {
  if (!combine) return copy_rows<Direction::scatter>(job);
  if (combine == Function::add && is_floating(job.dtype)) {
    return detail::dispatch<is_floating>(job.dtype, [&]<class T>() { add_rows<T>(job); });
  }
  const Loop loop = require_kernel(*combine, job.dtype, job.dtype).loop;
  move_rows<Direction::scatter>(job, CombineByLoop{job.map.width * size_of(job.dtype), job.map.width, loop});
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {
namespace {

HWY_EXPORT(gather_job);
HWY_EXPORT(add_widened_job);
HWY_EXPORT(scatter_job);

// Threads that share one table each read all the indices and skip the others' rows. Below this length, the
// mispredicted branch costs more than the row.
constexpr std::int64_t least_shared_row_bytes = 512;

std::int64_t row_cost(const RowMap& map, DType dtype) { return 4 + map.width * size_of(dtype) / 8; }

template <class Run>
void scatter_threaded(const RowMap& map, DType dtype, const std::byte* list, std::byte* table, const Run& run) {
  const std::int64_t tables = map.batches * map.repeats;
  const std::int64_t table_cost = map.count * row_cost(map, dtype);
  // Either way, each row of a table belongs to one thread.
  if (tables == 1 && map.width * size_of(dtype) >= least_shared_row_bytes) {
    detail::parallel_for(map.height, table_cost / map.height, [&](std::int64_t low, std::int64_t high) {
      run({map, dtype, list, table, 0, map.count, low, high});
    });
  } else {
    detail::parallel_for(tables, table_cost, [&](std::int64_t begin, std::int64_t end) {
      run({map, dtype, list, table, begin * map.count, end * map.count});
    });
  }
}

// Takes the named rows out of an f32 table, adds to them in f64, and puts them back.
void add_in_f64(const RowMap& map, const std::byte* list, std::byte* table) {
  const DistinctRows distinct = distinct_rows(map);
  const Shape shape{map.batches * map.repeats * distinct.from_list.height * map.width};
  Tensor rows = Tensor::empty(shape, DType::f32);
  Tensor totals = Tensor::empty(shape, DType::f64);
  gather_rows(distinct.in_table, DType::f32, table, rows.mutable_ref().bytes());
  kernels::map(Function::cast, std::array{&rows.view()}, totals.mutable_ref());
  scatter_threaded(distinct.from_list, DType::f32, list, totals.mutable_ref().bytes(), [](const RowJob& job) {
    HWY_DYNAMIC_DISPATCH(add_widened_job)(job);
  });
  kernels::map(Function::cast, std::array{&totals.view()}, rows.mutable_ref());
  scatter_rows(distinct.in_table, DType::f32, rows.view().bytes(), table, std::nullopt);
}

}  // namespace

void gather_rows(const RowMap& map, DType dtype, const std::byte* table, std::byte* list) {
  if (map.width == 0) return;
  detail::parallel_for(map.batches * map.repeats * map.count, row_cost(map, dtype),
                       [&](std::int64_t begin, std::int64_t end) {
                         HWY_DYNAMIC_DISPATCH(gather_job)({map, dtype, table, list, begin, end});
                       });
}

void gather_rows(const RowMap& map, const TensorView& table, std::byte* list) {
  // Finding a row of a strided table costs about as much as copying this many elements.
  constexpr std::int64_t search_cost = 64;
  const std::int64_t cost = map.width + search_cost;
  if (table.layout().is_contiguous() || map.count * cost >= map.height * map.width)
    return gather_rows(map, table.dtype(), Packed(table).bytes(), list);
  const detail::Walk walk(table);
  const std::int64_t row_bytes = map.width * size_of(table.dtype());
  detail::parallel_for(map.batches * map.repeats * map.count, cost, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t at = begin; at < end; ++at) {
      const std::int64_t which = at / map.count;
      const std::int64_t row = map.rows[which / map.repeats * map.count + at % map.count];
      if (row == RowMap::nowhere) {
        std::memset(list + at * row_bytes, 0, row_bytes);
      } else {
        walk.read(table.bytes(), (which * map.height + row) * map.width, map.width, list + at * row_bytes);
      }
    }
  });
}

void scatter_rows(const RowMap& map, DType dtype, const std::byte* list, std::byte* table,
                  std::optional<Function> combine) {
  if (map.width == 0 || map.count == 0 || map.height == 0) return;
  if (combine == Function::add && dtype == DType::f32 && has_crowded_row(map)) return add_in_f64(map, list, table);
  const auto run = [&](const RowJob& job) { HWY_DYNAMIC_DISPATCH(scatter_job)(job, combine); };
  scatter_threaded(map, dtype, list, table, run);
}

}  // namespace lacuna::kernels
#endif
