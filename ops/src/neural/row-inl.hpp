// Passes over the valid entries of one row. Highway includes this once per target.
#if defined(LACUNA_ROW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_ROW_INL
#undef LACUNA_ROW_INL
#else
#define LACUNA_ROW_INL
#endif

#include "ops/src/neural/row_masks.hpp"
#include "ops/src/simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {

/// e^x for x up to 0. It is cheaper than `math::exp`, and gives zero in place of a slow subnormal.
template <class V> HWY_INLINE V exp_of_negative(V x) {
  const math::Exponential<V> e(x);
  const V scale = e.two_to(e.power);
  return hn::IfThenZeroElse(x < splat<V>(math::is_f32<V> ? -87 : -708), hn::MulAdd(e.fraction, scale, scale));
}

/// Logits less the largest of them. Those of +inf tie at 0, where the difference would be NaN.
template <class V> HWY_INLINE V below(V logits, V largest) {
  return hn::IfThenZeroElse(logits == splat<V>(infinity), logits - largest);
}

/// A row that has a valid entry. Each pass takes `term(part)`, which gives the vector at one `Part` of the row.
template <class T> class Row {
 public:
  using V = Vec<T>;

  /// The place of one vector, in any array that is as long as the row.
  struct Part {
    std::int64_t at;
    std::int64_t count;

    HWY_INLINE V of(const T* values) const { return load(values + at, count); }
    HWY_INLINE void put(V v, T* values) const { store(v, values + at, count); }
  };

  HWY_INLINE explicit Row(const RowMask& mask) : mask_(mask) {}

  /// It may drop a NaN.
  HWY_INLINE T max(const T* values) const {
    const V lowest = splat<V>(-infinity);
    V largest = lowest;
    for_each_part(0, mask_.length,
                  [&](Part part) HWY_ATTR { largest = hn::Max(largest, select(part, part.of(values), lowest)); });
    return hn::GetLane(hn::MaxOfLanes(Tag<T>(), largest));
  }

  template <class Term> HWY_INLINE T sum(const Term& term) const {
    // Short runs are added up in a wider type, so that a long row does not drift.
    constexpr std::int64_t run = 32 * lanes<T>;
    double total = 0;
    for (std::int64_t begin = 0; begin < mask_.length; begin += run) {
      V partial = splat<V>(0);
      for_each_part(begin, std::min(begin + run, mask_.length),
                    [&](Part part) HWY_ATTR { partial = partial + select(part, term(part), splat<V>(0)); });
      total += sum_of_lanes(partial);
    }
    return static_cast<T>(total);
  }

  template <class Term> HWY_INLINE T mean(const Term& term) const {
    return sum(term) / static_cast<T>(mask_.valid_count);
  }

  /// Hidden entries become zero.
  template <class Term> HWY_INLINE void write(T* out, const Term& term) const {
    for_each_part(0, mask_.length, [&](Part part) HWY_ATTR { part.put(select(part, term(part), splat<V>(0)), out); });
  }

  /// Hidden entries add nothing.
  template <class Term> HWY_INLINE void add_to(T* totals, const Term& term) const {
    for_each_part(0, mask_.length, [&](Part part) HWY_ATTR {
      part.put(part.of(totals) + select(part, term(part), splat<V>(0)), totals);
    });
  }

 private:
  // Whole vectors have a loop of their own, in which the count is a constant.
  template <class Visit> static HWY_INLINE void for_each_part(std::int64_t at, std::int64_t end, const Visit& visit) {
    for (; at + lanes<T> <= end; at += lanes<T>) visit(Part{at, lanes<T>});
    if (at < end) visit(Part{at, end - at});
  }

  HWY_INLINE V select(Part part, V v, V otherwise) const {
    if (mask_.valid == nullptr) return first_lanes(v, part.count, otherwise);
    return hn::IfThenElse(load_mask<T>(mask_.valid + part.at, part.count), v, otherwise);
  }

  RowMask mask_;
};

}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
