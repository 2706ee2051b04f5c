#include "ops/src/neural/norm.hpp"

#include <cmath>
#include <limits>

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/pool.hpp"
#include "ops/src/neural/row_masks.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/reduce/reduce.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/neural/norm.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/neural/row-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// Threads take whole groups of rows, and each group has its own sums for the gradients of the weight and the bias.
// So the order of the additions does not depend on the number of threads.
constexpr std::int64_t group_rows = 32;

template <class T> class NormKernel {
 public:
  explicit NormKernel(const Norm& job)
      : centered_(job.centered),
        epsilon_(*job.epsilon.data<T>()),
        x_(job.x),
        weight_(job.weight),
        bias_(job.bias),
        masks_(job.valid, job.x.shape()),
        width_(masks_.length()),
        groups_(detail::ceil_div(masks_.count(), group_rows)) {}

  void forward(T* out) const {
    for_each_group([&](std::int64_t group) { forward_group(group, out); });
  }

  void backward(const T* upstream, const NormGradients& out) const {
    const detail::Scratch<T> weight_sums(groups_ * width_);
    const detail::Scratch<T> bias_sums(groups_ * width_);
    for_each_group([&](std::int64_t group) {
      backward_group(group, upstream, out.x.data<T>(), &weight_sums[group * width_], &bias_sums[group * width_]);
    });
    constexpr detail::AxisSet across_groups = 1;
    reduce(Fold::sum, TensorView(weight_sums.data(), {groups_, width_}), across_groups, out.weight);
    reduce(Fold::sum, TensorView(bias_sums.data(), {groups_, width_}), across_groups, out.bias);
  }

 private:
  using V = Vec<T>;
  using Part = typename Row<T>::Part;

  // Above this, the squares that gave a scale may have underflowed.
  static constexpr T largest_scale = static_cast<T>(sizeof(T) == sizeof(float) ? 0x1p50 : 0x1p480);

  // A row, and how it is normalised.
  struct Normalised {
    const T* x;
    T mean;
    T scale;
    T slope;  // 1 over the standard deviation. It is `scale`, unless x is normalised already.

    HWY_INLINE V operator()(Part part) const { return (part.of(x) - splat<V>(mean)) * splat<V>(scale); }
  };

  template <class Visit> void for_each_group(const Visit& visit) const {
    detail::parallel_for(groups_, group_rows * (3 * width_ + 100), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t group = begin; group < end; ++group) visit(group);
    });
  }

  // For a row whose sum or squares lie outside the range of T, which long double has room for. The normalised entries
  // wait in `out`, where the last pass over the row replaces each with its result.
  HWY_NOINLINE Normalised normalise_extreme(const T* x, RowMask mask, T* out) const {
    const auto mean_of = [&](const auto& term) {
      long double total = 0;
      for (std::int64_t at = 0; at < width_; ++at) total += mask.is_valid(at) ? term(x[at]) : 0;
      return total / static_cast<long double>(mask.valid_count);
    };
    const long double mean = centered_ ? mean_of([](long double entry) { return entry; }) : 0;
    const long double variance = mean_of([&](long double entry) { return (entry - mean) * (entry - mean); });
    const long double slope = 1 / std::sqrt(variance + epsilon_);
    for (std::int64_t at = 0; at < width_; ++at) out[at] = static_cast<T>((x[at] - mean) * slope);
    return {out, 0, 1, static_cast<T>(slope)};
  }

  // Calls `visit(offset, row, normalised)` for each row of a group, except that a hidden one gets zeros in `out`.
  template <class Visit> HWY_INLINE void for_each_row(std::int64_t group, T* out, const Visit& visit) const {
    const std::int64_t first = group * group_rows;
    const std::int64_t count = std::min(group_rows, masks_.count() - first);
    // Each statistic is found for all rows before the next, so that their long chains of latency overlap.
    RowMask masks[group_rows];
    Normalised rows[group_rows];
    for (std::int64_t i = 0; i < count; ++i) {
      masks[i] = masks_[first + i];
      const T* x = x_.data<T>() + (first + i) * width_;
      rows[i] = {x, 0, 0, 0};
      if (!centered_ || masks[i].valid_count == 0) continue;
      rows[i].mean = Row<T>(masks[i]).mean([&](Part part) HWY_ATTR { return part.of(x); });
    }
    for (std::int64_t i = 0; i < count; ++i) {
      if (masks[i].valid_count == 0) continue;
      const T variance = Row<T>(masks[i]).mean([&](Part part) HWY_ATTR {
        const V deviation = part.of(rows[i].x) - splat<V>(rows[i].mean);
        return deviation * deviation;
      });
      rows[i].slope = rows[i].scale = 1 / std::sqrt(variance + epsilon_);
    }
    for (std::int64_t i = 0; i < count; ++i) {
      const std::int64_t offset = (first + i) * width_;
      if (masks[i].valid_count == 0) {
        std::fill_n(out + offset, width_, T{0});
      } else {
        if (HWY_UNLIKELY(!(rows[i].scale > 0 && rows[i].scale < largest_scale))) {
          rows[i] = normalise_extreme(rows[i].x, masks[i], out + offset);
        }
        visit(offset, Row<T>(masks[i]), rows[i]);
      }
    }
  }

  HWY_FLATTEN void forward_group(std::int64_t group, T* out) const {
    const T* weight = weight_.data<T>();
    const T* bias = bias_.data<T>();
    for_each_row(group, out, [&](std::int64_t offset, Row<T> row, Normalised normalised) HWY_ATTR {
      row.write(out + offset,
                [&](Part part) HWY_ATTR { return hn::MulAdd(normalised(part), part.of(weight), part.of(bias)); });
    });
  }

  HWY_FLATTEN void backward_group(std::int64_t group, const T* upstream, T* out, T* weight_sum, T* bias_sum) const {
    const T* weight = weight_.data<T>();
    std::fill_n(weight_sum, width_, T{0});
    std::fill_n(bias_sum, width_, T{0});
    for_each_row(group, out, [&](std::int64_t offset, Row<T> row, Normalised normalised) HWY_ATTR {
      const T* g = upstream + offset;
      const auto weighted = [&](Part part) HWY_ATTR { return part.of(g) * part.of(weight); };
      const V along_mean = splat<V>(centered_ ? row.mean(weighted) : 0);
      const V along_row = splat<V>(row.mean([&](Part part) HWY_ATTR { return weighted(part) * normalised(part); }));
      row.add_to(weight_sum, [&](Part part) HWY_ATTR { return part.of(g) * normalised(part); });
      row.add_to(bias_sum, [&](Part part) HWY_ATTR { return part.of(g); });
      row.write(out + offset, [&](Part part) HWY_ATTR {
        return hn::NegMulAdd(normalised(part), along_row, weighted(part) - along_mean) * splat<V>(normalised.slope);
      });
    });
  }

  bool centered_;
  T epsilon_;
  Packed x_;
  Packed weight_;
  Packed bias_;
  RowMasks masks_;
  std::int64_t width_;
  std::int64_t groups_;
};

void run_norm(const Norm& job, const TensorRef& out) {
  detail::dispatch_floating(out.dtype(), [&]<class T>() { NormKernel<T>(job).forward(out.data<T>()); });
}

void run_norm_backward(const Norm& job, const TensorView& upstream, const NormGradients& out) {
  const Packed g(upstream);
  detail::dispatch_floating(upstream.dtype(), [&]<class T>() { NormKernel<T>(job).backward(g.data<T>(), out); });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(run_norm);
HWY_EXPORT(run_norm_backward);

void norm(const Norm& job, const TensorRef& out) {
  if (out.size() > 0) HWY_DYNAMIC_DISPATCH(run_norm)(job, out);
}

void norm_backward(const Norm& job, const TensorView& upstream, const NormGradients& out) {
  if (upstream.size() > 0) return HWY_DYNAMIC_DISPATCH(run_norm_backward)(job, upstream, out);
  for (const TensorRef* sums : {&out.weight, &out.bias}) {
    std::fill_n(sums->bytes(), sums->size() * size_of(sums->dtype()), std::byte{0});
  }
}

}  // namespace lacuna::kernels
#endif
