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
      const V share = exp_of_negative(part.of(logits) - largest);
      part.put(share, out);
      return share;
    });
    const V scale = splat<V>(factor / total);
    row.write(out, [&](Part part) HWY_ATTR { return part.of(out) * scale; });
  }

  // The largest logit is subtracted first and this afterwards, since their sum would lose digits.
  static HWY_INLINE T log_total(const Row<T>& row, const T* logits, T largest) {
    return std::log(row.sum([&](Part part) HWY_ATTR { return exp_of_negative(part.of(logits) - splat<V>(largest)); }));
  }

  static HWY_FLATTEN void log_shares(const RowMask& mask, const T* logits, T* out) {
    const Row<T> row(mask);
    const T largest = row.max(logits);
    const V offset = splat<V>(log_total(row, logits, largest));
    row.write(out, [&](Part part) HWY_ATTR { return part.of(logits) - splat<V>(largest) - offset; });
  }

  static HWY_FLATTEN T loss(const RowMask& mask, const T* logits, std::int64_t label) {
    const Row<T> row(mask);
    const T largest = row.max(logits);
    return log_total(row, logits, largest) - (logits[label] - largest);
  }

  static HWY_FLATTEN void shares_backward(const RowMask& mask, const T* upstream, const T* shares, T* out) {
    const Row<T> row(mask);
    const auto weighted = [&](Part part) HWY_ATTR { return math::chain(part.of(upstream), part.of(shares)); };
    const V total = splat<V>(row.sum(weighted));
    row.write(out, [&](Part part) HWY_ATTR { return hn::NegMulAdd(part.of(shares), total, weighted(part)); });
  }

  static HWY_FLATTEN void log_shares_backward(const RowMask& mask, const T* upstream, const T* log_shares, T* out) {
    const Row<T> row(mask);
    const V total = splat<V>(row.sum([&](Part part) HWY_ATTR { return part.of(upstream); }));
    row.write(out, [&](Part part) HWY_ATTR {
      return hn::NegMulAdd(exp_of_negative(part.of(log_shares)), total, part.of(upstream));
    });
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

bool has_valid_logit(std::int64_t label, const RowMask& mask) {
  if (label < 0 || label >= mask.length) {
    detail::fail("the label {} is out of range for {} classes; to ignore a sample, hide its label in a Masked", label,
                 mask.length);
  }
  return mask.is_valid(label);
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
      if (!has_valid_logit(label, mask)) return false;
      const T* logits = x.data<T>() + row * mask.length;
      if (g) {
        const T factor = g->data<T>()[row];
        SoftmaxRow<T>::shares(mask, logits, factor, out_row);
        out_row[label] -= factor;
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
