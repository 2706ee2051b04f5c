#include "ops/src/neural/softmax.hpp"

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "ops/src/neural/row_masks.hpp"
#include "ops/src/packed.hpp"
#include "ops/src/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/src/neural/softmax.cpp"
#include <hwy/foreach_target.h>

#include "ops/src/neural/row-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {
namespace {

// Each function takes one row, which has a valid entry.
template <class T> struct SoftmaxRow {
  using V = Vec<T>;
  using Part = typename Row<T>::Part;

  // Writes `factor` times the softmax.
  static HWY_FLATTEN void shares(const RowMask& mask, const T* logits, T factor, T* out) {
    const Row<T> row(mask);
    const V largest = splat<V>(row.max(logits));
    const T total = row.sum([&](Part part) HWY_ATTR {
      const V share = exp_of_negative(below(part.of(logits), largest));
      part.put(share, out);
      return share;
    });
    const V scale = splat<V>(factor / total);
    row.write(out, [&](Part part) HWY_ATTR { return part.of(out) * scale; });
  }

  // The largest logit is subtracted first and this afterwards, since their sum would lose digits. For the same reason
  // the total is found without the 1 that the largest gives it.
  static HWY_INLINE T log_total(const Row<T>& row, const T* logits, V largest) {
    // By the gap and not by the logit, so that a row of -inf stays NaN.
    const auto gap = [&](Part part) HWY_ATTR { return below(part.of(logits), largest); };
    const auto is_largest = [&](Part part) HWY_ATTR { return gap(part) == splat<V>(0); };
    const T lesser =
        row.sum([&](Part part) HWY_ATTR { return hn::IfThenZeroElse(is_largest(part), exp_of_negative(gap(part))); });
    const T ties = row.sum([&](Part part) HWY_ATTR { return hn::IfThenElseZero(is_largest(part), splat<V>(1)); });
    return std::log1p(lesser + (ties - 1));
  }

  static HWY_FLATTEN void log_shares(const RowMask& mask, const T* logits, T* out) {
    const Row<T> row(mask);
    const V largest = splat<V>(row.max(logits));
    const V offset = splat<V>(log_total(row, logits, largest));
    row.write(out, [&](Part part) HWY_ATTR { return below(part.of(logits), largest) - offset; });
  }

  static HWY_FLATTEN T loss(const RowMask& mask, const T* logits, std::int64_t label) {
    const Row<T> row(mask);
    const V largest = splat<V>(row.max(logits));
    return log_total(row, logits, largest) - hn::GetLane(below(splat<V>(logits[label]), largest));
  }

  static HWY_FLATTEN void loss_backward(const RowMask& mask, const T* logits, std::int64_t label, T upstream, T* out) {
    shares(mask, logits, upstream, out);
    if (std::abs(out[label]) > dominant_share * std::abs(upstream)) {
      out[label] = 0;
      out[label] -= Row<T>(mask).sum([&](Part part) HWY_ATTR { return part.of(out); });
    } else {
      out[label] -= upstream;
    }
  }

  // Writes each entry's `slope`, but where its result is above `dominant`, what balances the others.
  template <class Slope>
  static HWY_INLINE void write_balanced(const Row<T>& row, const T* results, V dominant, const Slope& slope, T* out) {
    const T others = row.sum([&](Part part) HWY_ATTR {
      const V own = hn::IfThenZeroElse(part.of(results) > dominant, slope(part));
      part.put(own, out);
      return own;
    });
    row.write(out, [&](Part part) HWY_ATTR {
      return hn::IfThenElse(part.of(results) > dominant, splat<V>(0 - others), part.of(out));
    });
  }

  static HWY_FLATTEN void shares_backward(const RowMask& mask, const T* upstream, const T* shares, T* out) {
    const Row<T> row(mask);
    const auto weighted = [&](Part part) HWY_ATTR { return math::chain(part.of(upstream), part.of(shares)); };
    const V total = splat<V>(row.sum(weighted));
    const auto slope = [&](Part part) HWY_ATTR { return hn::NegMulAdd(part.of(shares), total, weighted(part)); };
    write_balanced(row, shares, splat<V>(dominant_share), slope, out);
  }

  static HWY_FLATTEN void log_shares_backward(const RowMask& mask, const T* upstream, const T* log_shares, T* out) {
    const Row<T> row(mask);
    const V total = splat<V>(row.sum([&](Part part) HWY_ATTR { return part.of(upstream); }));
    const auto slope = [&](Part part) HWY_ATTR {
      return hn::NegMulAdd(exp_of_negative(part.of(log_shares)), total, part.of(upstream));
    };
    write_balanced(row, log_shares, splat<V>(std::log(dominant_share)), slope, out);
  }
};

// Calls `visit(row, mask, out_row)` for each row that has a valid entry. It says whether it wrote `out_row`, which
// otherwise becomes zeros.
template <class T, class Visit> void for_each_row(const RowMasks& masks, const TensorRef& out, const Visit& visit) {
  T* const first = out.data<T>();
  const std::int64_t out_length = out.size() / masks.count();
  detail::parallel_for(masks.count(), 4 * masks.length() + 100, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const RowMask mask = masks[row];
      T* const out_row = first + row * out_length;
      if (mask.valid_count == 0 || !visit(row, mask, out_row)) std::fill_n(out_row, out_length, T{0});
    }
  });
}

void run_softmax(SoftmaxForm form, const TensorView& logits, const TensorView* valid, const TensorRef& out) {
  const Packed x(logits);
  detail::dispatch_floating(out.dtype(), [&]<class T>() {
    for_each_row<T>(RowMasks(valid, out.shape()), out, [&](std::int64_t row, const RowMask& mask, T* out_row) {
      const T* values = x.data<T>() + row * mask.length;
      if (form == SoftmaxForm::plain) {
        SoftmaxRow<T>::shares(mask, values, 1, out_row);
      } else {
        SoftmaxRow<T>::log_shares(mask, values, out_row);
      }
      return true;
    });
  });
}

void run_softmax_backward(SoftmaxForm form, const TensorView& upstream, const TensorView& result,
                          const TensorView* valid, const TensorRef& out) {
  const Packed g(upstream);
  const Packed y(result);
  detail::dispatch_floating(out.dtype(), [&]<class T>() {
    using Rows = SoftmaxRow<T>;
    const auto backward = form == SoftmaxForm::plain ? Rows::shares_backward : Rows::log_shares_backward;
    for_each_row<T>(RowMasks(valid, out.shape()), out, [&](std::int64_t row, const RowMask& mask, T* out_row) {
      backward(mask, g.data<T>() + row * mask.length, y.data<T>() + row * mask.length, out_row);
      return true;
    });
  });
}

// Gives the losses if `upstream` is null, and otherwise the gradient of the logits.
void run_cross_entropy(const LabelledLogits& samples, const TensorView* upstream, const TensorRef& out) {
  const Packed x(samples.logits);
  const Packed labels(samples.labels);
  const std::optional<Packed> g = upstream != nullptr ? std::optional<Packed>(*upstream) : std::nullopt;
  const RowMasks masks(samples.valid, samples.logits.shape());
  detail::dispatch_floating(out.dtype(), [&]<class T>() {
    for_each_row<T>(masks, out, [&](std::int64_t row, const RowMask& mask, T* out_row) {
      const std::int64_t label = labels.data<std::int64_t>()[row];
      require_label(label, mask.length);
      if (!mask.is_valid(label)) return false;
      const T* logits = x.data<T>() + row * mask.length;
      if (g) {
        SoftmaxRow<T>::loss_backward(mask, logits, label, g->data<T>()[row], out_row);
      } else {
        *out_row = SoftmaxRow<T>::loss(mask, logits, label);
      }
      return true;
    });
  });
}

}  // namespace
}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lacuna::kernels {

HWY_EXPORT(run_softmax);
HWY_EXPORT(run_softmax_backward);
HWY_EXPORT(run_cross_entropy);

void softmax(SoftmaxForm form, const TensorView& logits, const TensorView* valid, const TensorRef& out) {
  if (out.size() > 0) HWY_DYNAMIC_DISPATCH(run_softmax)(form, logits, valid, out);
}

void softmax_backward(SoftmaxForm form, const TensorView& upstream, const TensorView& result, const TensorView* valid,
                      const TensorRef& out) {
  if (out.size() > 0) HWY_DYNAMIC_DISPATCH(run_softmax_backward)(form, upstream, result, valid, out);
}

void cross_entropy(const LabelledLogits& samples, const TensorRef& out) {
  if (out.size() > 0) HWY_DYNAMIC_DISPATCH(run_cross_entropy)(samples, nullptr, out);
}

void cross_entropy_backward(const LabelledLogits& samples, const TensorView& upstream, const TensorRef& out) {
  if (out.size() > 0) HWY_DYNAMIC_DISPATCH(run_cross_entropy)(samples, &upstream, out);
}

}  // namespace lacuna::kernels
#endif
