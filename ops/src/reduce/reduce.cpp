#include "ops/src/reduce/reduce.hpp"

#include <functional>
#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/packed.hpp"

namespace lacuna::kernels {
namespace {

using detail::extent_product;
using detail::has_axis;
using detail::parallel_for;
using detail::Scratch;

// A long axis is folded in pieces of about this many elements, whatever the number of threads.
constexpr std::int64_t piece_elements = std::int64_t{1} << 15;
constexpr std::int64_t least_piece_length = 32;

void run_threaded(const FoldJob& job) {
  const int size = size_of(job.dtype);
  const std::int64_t row_bytes = job.width * size;
  const std::int64_t piece_length = std::max(piece_elements / job.width, least_piece_length);
  if (job.length < 2 * piece_length) {
    return parallel_for(job.outer, job.length * job.width + 16, [&](std::int64_t begin, std::int64_t end) {
      run({job.fold, job.dtype, job.source + begin * job.length * row_bytes, job.target + begin * row_bytes,
           end - begin, job.length, job.width});
    });
  }
  const std::int64_t pieces = detail::ceil_div(job.length, piece_length);
  const Scratch<std::byte> partial(job.outer * pieces * row_bytes);
  parallel_for(job.outer * pieces, piece_length * job.width, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t piece = begin; piece < end; ++piece) {
      const std::int64_t start = piece % pieces * piece_length;
      run({job.fold, job.dtype, job.source + (piece / pieces * job.length + start) * row_bytes,
           partial.data() + piece * row_bytes, 1, std::min(piece_length, job.length - start), job.width});
    }
  });
  run({job.fold, job.dtype, partial.data(), job.target, job.outer, pieces, job.width});
}

// Calls `visit(line, first, step)` for each line along `axis` of a row-major array, where the line's elements
// are at `first`, `first + step`, and so on.
template <class Visit> void for_each_line(const Shape& shape, int axis, const Visit& visit) {
  const std::int64_t width = extent_product(shape, axis + 1, shape.rank());
  const std::int64_t length = shape[axis];
  parallel_for(extent_product(shape, 0, axis) * width, 8 * length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t line = begin; line < end; ++line)
      visit(line, line / width * length * width + line % width, width);
  });
}

template <class Combine>
void accumulate_along(const TensorView& x, int axis, bool reverse, int start, Combine combine, const TensorRef& out) {
  const Packed packed(x);
  const std::int64_t length = x.shape()[axis];
  detail::dispatch(x.dtype(), [&]<class T>() {
    // Wider than the elements, so that a long run does not drift. Integers wrap.
    using Total = std::conditional_t<std::same_as<T, double>, long double,
                                     std::conditional_t<std::same_as<T, float>, double, std::uint64_t>>;
    T* results = out.data<T>();
    for_each_line(x.shape(), axis, [&](std::int64_t, std::int64_t first, std::int64_t step) {
      auto total = static_cast<Total>(start);
      for (std::int64_t i = 0; i < length; ++i) {
        const std::int64_t at = first + (reverse ? length - 1 - i : i) * step;
        total = combine(total, static_cast<Total>(packed.data<T>()[at]));
        results[at] = static_cast<T>(total);
      }
    });
  });
}

}  // namespace

void reduce(Fold fold, const TensorView& x, detail::AxisSet axes, const TensorRef& out) {
  if (out.size() == 0) return;
  if (x.size() == 0) return run({fold, x.dtype(), x.bytes(), out.bytes(), 1, 0, out.size()});
  const Packed packed(x);
  const Dims& extents = x.shape().dims();
  const std::byte* source = packed.bytes();
  Scratch<std::byte> partial;
  // One pass for each run of neighbouring axes, from the innermost out.
  std::int64_t outer = x.size();
  std::int64_t width = 1;
  for (int axis = x.rank() - 1; outer * width > out.size();) {
    for (; !has_axis(axes, axis); --axis) width *= extents[axis], outer /= extents[axis];
    std::int64_t length = 1;
    for (; axis >= 0 && (has_axis(axes, axis) || extents[axis] == 1); --axis) length *= extents[axis];
    outer /= length;
    const bool last = outer * width == out.size();
    Scratch<std::byte> next(last ? 0 : outer * width * size_of(x.dtype()));
    run_threaded({fold, x.dtype(), source, last ? out.bytes() : next.data(), outer, length, width});
    if (last) return;
    partial = std::move(next);
    source = partial.data();
  }
  std::copy_n(source, out.size() * size_of(out.dtype()), out.bytes());
}

void find_extreme(Fold max_or_min, const TensorView& x, int axis, const TensorRef& out) {
  const Packed packed(x);
  const std::int64_t length = x.shape()[axis];
  auto* positions = out.data<std::int64_t>();
  detail::dispatch(x.dtype(), [&]<class T>() {
    for_each_line(x.shape(), axis, [&](std::int64_t line, std::int64_t first, std::int64_t step) {
      const T* values = packed.data<T>() + first;
      std::int64_t best = 0;
      for (std::int64_t i = 1; i < length && !std::isnan(values[best * step]); ++i) {
        const T value = values[i * step];
        const T held = values[best * step];
        if (!(max_or_min == Fold::max ? value <= held : value >= held)) best = i;
      }
      positions[line] = best;
    });
  });
}

void find_running_extreme(Fold max_or_min, const TensorView& x, int axis, bool reverse, const TensorRef& out) {
  const Packed packed(x);
  const std::int64_t length = x.shape()[axis];
  auto* positions = out.data<std::int64_t>();
  detail::dispatch(x.dtype(), [&]<class T>() {
    for_each_line(x.shape(), axis, [&](std::int64_t, std::int64_t first, std::int64_t step) {
      const T* values = packed.data<T>() + first;
      std::int64_t best = reverse ? length - 1 : 0;
      for (std::int64_t taken = 0; taken < length; ++taken) {
        const std::int64_t i = reverse ? length - 1 - taken : taken;
        const T value = values[i * step];
        const T held = values[best * step];
        if (std::isnan(value) || (max_or_min == Fold::max ? value >= held : value <= held)) best = i;
        positions[first + i * step] = best;
      }
    });
  });
}

void cumulative_sum(const TensorView& x, int axis, bool reverse, const TensorRef& out) {
  accumulate_along(x, axis, reverse, 0, std::plus(), out);
}

void cumulative_product(const TensorView& x, int axis, bool reverse, const TensorRef& out) {
  accumulate_along(x, axis, reverse, 1, std::multiplies(), out);
}

void recur(const TensorView& a, const TensorView& b, int axis, bool reverse, int start, const TensorRef& out) {
  const Packed factors(a);
  const Packed addends(b);
  const std::int64_t length = a.shape()[axis];
  detail::dispatch_floating(a.dtype(), [&]<class T>() {
    T* results = out.data<T>();
    for_each_line(a.shape(), axis, [&](std::int64_t, std::int64_t first, std::int64_t step) {
      double carried = start;
      for (std::int64_t i = 0; i < length; ++i) {
        const std::int64_t at = first + (reverse ? length - 1 - i : i) * step;
        const T factor = factors.data<T>()[at];
        results[at] = static_cast<T>(carried);
        carried = (factor == 0 || carried == 0 ? 0 : factor * carried) + addends.data<T>()[at];
      }
    });
  });
}

Shape reduced_shape(const Shape& shape, detail::AxisSet axes, bool keep_dims) {
  Dims extents;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!has_axis(axes, axis)) {
      extents.push_back(shape.dims()[axis]);
    } else if (keep_dims) {
      extents.push_back(1);
    }
  }
  return extents;
}

}  // namespace lacuna::kernels
