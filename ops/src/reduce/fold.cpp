#include "ops/src/reduce/fold.hpp"

#include <algorithm>

#include "core/src/dispatch.hpp"
#include "ops/src/elementwise/integer_formulas.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/reduce/fold.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// The most terms that one accumulator takes in a row. Longer runs are halved, so error grows with the logarithm.
constexpr std::int64_t longest_run = 32;
// Independent accumulators, to cover the latency of an addition.
constexpr int ways = 4;

template <class T, Fold Kind> struct FloatingFold {
  using V = Vec<T>;
  using Strip = std::array<V, ways>;
  static constexpr std::int64_t strip_width = ways * lanes<T>;

  static HWY_INLINE V identity() {
    return splat<V>(Kind == Fold::sum ? 0 : Kind == Fold::prod ? 1 : Kind == Fold::max ? -infinity : infinity);
  }

  // A Strip is always given values: its default constructor lies outside the target's code, which GCC refuses on ARM.
  static HWY_INLINE Strip identities() { return {identity(), identity(), identity(), identity()}; }

  static HWY_INLINE V combine(V a, V b) {
    if constexpr (Kind == Fold::sum) return a + b;
    if constexpr (Kind == Fold::prod) return a * b;
    return Kind == Fold::max ? math::maximum(a, b) : math::minimum(a, b);
  }

  static HWY_INLINE T across_lanes(V v) {
    if constexpr (Kind == Fold::sum) return sum_of_lanes(v);
    T values[lanes<T>];
    for (std::int64_t half = lanes<T> / 2; half > 0; half /= 2) {
      store(v, values);
      v = combine(v, load(values + half, half));
    }
    return hn::GetLane(v);
  }

  // Folds `length` rows, `stride` apart, in their first `width` columns, which are at most a strip.
  static void fold_strip(const T* source, std::int64_t length, std::int64_t stride, std::int64_t width, Strip& out) {
    if (length > longest_run) {
      const std::int64_t half = length / 2;
      Strip rest = identities();
      fold_strip(source, half, stride, width, out);
      fold_strip(source + half * stride, length - half, stride, width, rest);
      for (int way = 0; way < ways; ++way) out[way] = combine(out[way], rest[way]);
      return;
    }
    Strip folded = identities();
    for (std::int64_t row = 0; row < length; ++row, source += stride) {
#pragma GCC unroll 4
      for (int way = 0; way < ways; ++way) {
        const std::int64_t at = way * lanes<T>;
        if (at < width) folded[way] = combine(folded[way], load(source + at, width - at));
      }
    }
    out = folded;
  }

  static HWY_INLINE T fold_row(const T* source, std::int64_t length) {
    V folded = identity();
    std::int64_t at = 0;
    if (length >= 2 * strip_width) {
      Strip strip = identities();
      fold_strip(source, length / strip_width, strip_width, strip_width, strip);
      folded = combine(combine(strip[0], strip[1]), combine(strip[2], strip[3]));
      at = length / strip_width * strip_width;
    }
    for (; at < length; at += lanes<T>) {
      folded = combine(folded, first_lanes(load(source + at, length - at), length - at, identity()));
    }
    return across_lanes(folded);
  }

  static void run(const T* source, T* target, const FoldJob& job) {
    if (Kind == Fold::sum && job.width == 1 && (job.length == 2 || job.length == 3)) {
      // Coordinates, for which a sum across lanes costs several times the additions. The order is that sum's.
      for (std::int64_t row = 0; row < job.outer; ++row, source += job.length) {
        target[row] = (source[0] + (job.length == 3 ? source[2] : T{0})) + (source[1] + T{0});
      }
      return;
    }
    if (job.width == 1) {
      for (std::int64_t row = 0; row < job.outer; ++row) target[row] = fold_row(source + row * job.length, job.length);
      return;
    }
    for (std::int64_t block = 0; block < job.outer; ++block, source += job.length * job.width, target += job.width) {
      for (std::int64_t column = 0; column < job.width; column += strip_width) {
        const std::int64_t width = std::min(strip_width, job.width - column);
        Strip strip = identities();
        fold_strip(source + column, job.length, job.width, width, strip);
        for (std::int64_t at = 0; at < width; at += lanes<T>)
          store(strip[at / lanes<T>], target + column + at, width - at);
      }
    }
  }
};

template <class T, T (*Combine)(T, T)> void fold_integers(const T* source, T* target, const FoldJob& job, T identity) {
  for (std::int64_t block = 0; block < job.outer; ++block, target += job.width) {
    if (job.width == 1) {
      T folded = identity;
      for (std::int64_t row = 0; row < job.length; ++row) folded = Combine(folded, *source++);
      *target = folded;
      continue;
    }
    std::fill_n(target, job.width, identity);
    for (std::int64_t row = 0, width = job.width; row < job.length; ++row, source += width) {
      for (std::int64_t column = 0; column < width; ++column) target[column] = Combine(target[column], source[column]);
    }
  }
}

template <class T> void fold_as(const FoldJob& job) {
  const auto* source = reinterpret_cast<const T*>(job.source);
  auto* target = reinterpret_cast<T*>(job.target);
  if constexpr (std::is_floating_point_v<T>) {
    if (job.fold == Fold::sum) return FloatingFold<T, Fold::sum>::run(source, target, job);
    if (job.fold == Fold::prod) return FloatingFold<T, Fold::prod>::run(source, target, job);
    if (job.fold == Fold::max) return FloatingFold<T, Fold::max>::run(source, target, job);
    FloatingFold<T, Fold::min>::run(source, target, job);
  } else {
    using F = IntegerFormulas<T>;
    using Limits = std::numeric_limits<T>;
    if (job.fold == Fold::sum) return fold_integers<T, F::add>(source, target, job, 0);
    if (job.fold == Fold::prod) return fold_integers<T, F::mul>(source, target, job, 1);
    if (job.fold == Fold::max) return fold_integers<T, F::maximum>(source, target, job, Limits::min());
    fold_integers<T, F::minimum>(source, target, job, job.dtype == DType::boolean ? 1 : Limits::max());
  }
}

void fold_job(const FoldJob& job) {
  detail::dispatch(job.dtype, [&]<class T>() { fold_as<Stored<T>>(job); });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(fold_job);

void run(const FoldJob& job) { HWY_DYNAMIC_DISPATCH(fold_job)(job); }

}  // namespace lacuna::kernels
#endif
