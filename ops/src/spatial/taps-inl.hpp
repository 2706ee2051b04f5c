// Reading one tap of neighbouring windows as a vector. Highway includes this once per target.
#if defined(LACUNA_TAPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LACUNA_TAPS_INL
#undef LACUNA_TAPS_INL
#else
#define LACUNA_TAPS_INL
#endif

#include <span>

#include "ops/src/simd/vectors-inl.hpp"
#include "ops/src/spatial/windows.hpp"

HWY_BEFORE_NAMESPACE();
namespace lacuna::kernels::HWY_NAMESPACE {

template <class T> using PositionTag = hn::RebindToUnsigned<Tag<T>>;
/// A position for each lane of a vector of `T`. One before the start wraps round, and so lies past every end.
template <class T> using Positions = hn::Vec<PositionTag<T>>;

template <class T> HWY_INLINE Positions<T> same_position(std::int64_t position) {
  return hn::Set(PositionTag<T>(), static_cast<hwy::MakeUnsigned<T>>(position));
}

/// The `Stride` of a TapReader whose stride is not known at compile time.
inline constexpr int any_stride = 0;

template <class T, int Stride> class TapReader {
 public:
  TapReader(std::span<const T> images, const SlidingAxis& columns)
      : width_(same_position<T>(columns.extent)),
        images_(images),
        stride_(columns.stride),
        whole_reads_(std::max<std::int64_t>(std::ssize(images) - Stride * lanes<T> + 1, 0)) {
    hwy::MakeUnsigned<T> steps[lanes<T>];
    for (std::int64_t lane = 0; lane < lanes<T>; ++lane) steps[lane] = lane * stride_;
    steps_ = hn::LoadU(PositionTag<T>(), steps);
  }

  /// The column of each lane, given that of the first.
  HWY_INLINE Positions<T> columns(std::int64_t first) const { return steps_ + same_position<T>(first); }
  HWY_INLINE Mask<T> inside(Positions<T> columns) const { return hn::RebindMask(Tag<T>(), hn::Lt(columns, width_)); }

  /// `count` elements from `at` on. Lanes that are not `inside` hold whatever lies beside the row, which lets all but
  /// the reads at the two ends of the images be whole vectors.
  HWY_INLINE Vec<T> read(std::int64_t at, std::int64_t count) const {
    if (HWY_LIKELY(is_whole(at))) return read_whole(at);
    T gathered[lanes<T>] = {};
    count = std::min(count, lanes<T>);
#pragma GCC unroll 1
    for (std::int64_t lane = 0; lane < count; ++lane, at += stride_) {
      if (static_cast<std::uint64_t>(at) < images_.size()) gathered[lane] = images_[at];
    }
    return load(gathered);
  }

  HWY_INLINE bool is_whole(std::int64_t at) const {
    return Stride != any_stride && static_cast<std::uint64_t>(at) < whole_reads_;
  }

  /// `read`, at a place that `is_whole`.
  HWY_INLINE Vec<T> read_whole(std::int64_t at) const {
    const Vec<T> low = load(images_.data() + at);
#if HWY_TARGET != HWY_SCALAR
    if constexpr (Stride == 2) return hn::ConcatEven(Tag<T>(), load(images_.data() + at + lanes<T>), low);
#endif
    return low;
  }

 private:
  Positions<T> steps_;
  Positions<T> width_;
  std::span<const T> images_;
  std::int64_t stride_;
  std::uint64_t whole_reads_;  // The positions from which whole vectors can be read.
};

}  // namespace lacuna::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
