#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "lacuna/core/detail/handle.hpp"
#include "lacuna/core/tensor_ref.hpp"

namespace lacuna {
namespace detail {

struct TensorHeader;
struct TensorAccess;
void destroy_tensor(Counted* counted) noexcept;
using TensorHandle = Handle<TensorHeader, destroy_tensor>;

/// What a Tensor points to. A tensor that owns its elements has them right behind this, in the same block.
struct TensorHeader : Counted {
  template <class Form>
  TensorHeader(void* base, DType dtype, Form&& form, std::size_t bytes)
      : ref(base, dtype, std::forward<Form>(form)), block_bytes(bytes) {}

  bool borrowed = false;
  TensorRef ref;
  TensorHandle owner;  // Set in a view.
  std::size_t block_bytes;
  std::uint64_t symbol = 0;  // Not zero in a value that is being recorded, which has no elements.
};

}  // namespace detail

/// An array of any rank and one of six dtypes. Copies and views are free, and a write never shows through
/// another handle. It has no arithmetic: it converts to a Var, which has.
class Tensor {
 public:
  /// Holds nothing; any use but assignment and `has_value` throws.
  Tensor() = default;

  /// Elements that are not initialised, to be written through `mutable_ref`.
  static Tensor empty(const Shape& shape, DType dtype = DType::f32);
  /// Zeros in `shape`.
  static Tensor zeros(const Shape& shape, DType dtype = DType::f32);
  /// `value` repeated to `shape`. Throws if the dtype is not floating and cannot hold it exactly.
  static Tensor full(const Shape& shape, Scalar value, DType dtype = DType::f32);

  /// A copy of row-major values, whose count must be the shape's.
  template <Element T> static Tensor from(std::span<const T> values, const Shape& shape) {
    return from_range<T>(values, shape);
  }
  template <Element T> static Tensor from(std::initializer_list<T> values, const Shape& shape) {
    return from_range<T>(values, shape);
  }
  template <Element T> static Tensor from(const std::vector<T>& values, const Shape& shape) {
    return from_range<T>(values, shape);
  }

  /// A contiguous copy of a view's elements.
  static Tensor copy_of(const TensorView& view);
  /// The caller's elements, not copied and never written. They must stay as they are while any result refers to them.
  static Tensor borrow(const TensorView& view);

  /// False for `Tensor()`.
  bool has_value() const { return static_cast<bool>(header_); }
  /// The type of its elements.
  DType dtype() const { return view().dtype(); }
  /// Its extents.
  const Shape& shape() const { return view().shape(); }
  /// The number of axes.
  int rank() const { return view().rank(); }
  /// The number of elements.
  std::int64_t size() const { return view().size(); }
  /// The step along each axis, in elements.
  const Dims& strides() const { return view().strides(); }
  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const { return view().is_contiguous(); }

  /// The first element; the others lie at `strides()` from it. Throws unless `T` is the dtype's type.
  template <Element T> const T* data() const { return view().data<T>(); }
  /// The one element of a tensor of size 1, converted to `T`.
  template <Element T = double> T item() const {
    require_single();
    T value{};
    convert_to(&value, dtype_of<T>);
    return value;
  }
  /// All elements in row-major order, converted to `T`.
  template <Element T> std::vector<T> to_vector() const {
    // A vector<bool> has no array to write to.
    std::vector<std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>> values(static_cast<std::size_t>(size()));
    convert_to(values.data(), dtype_of<T>);
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// A view, indexed as in NumPy: `t(0, Slice{1, -1}, ellipsis, new_axis)`.
  template <std::convertible_to<Index>... Entries> Tensor operator()(const Entries&... entries) const {
    return slice(std::array<Index, sizeof...(Entries)>{entries...});
  }
  /// As `operator()`, for an index that is built at run time.
  Tensor slice(std::span<const Index> index) const;
  /// The same elements in another shape, where one extent may be -1. A view if the strides allow, else a copy.
  Tensor reshape(const Dims& extents) const;
  /// A view whose axis i is this tensor's axis `axes[i]`.
  Tensor permute(const Dims& axes) const;
  /// A view that repeats this tensor by NumPy's rule.
  Tensor broadcast_to(const Shape& shape) const;
  /// This tensor if it is contiguous, else a contiguous copy.
  Tensor contiguous() const;

  /// A read-only view that is good while this handle is unchanged.
  const TensorView& view() const {
    if (!header_) throw_no_value();
    return header_->ref;
  }
  /// The same as `view`.
  operator const TensorView&() const { return view(); }

  /// A contiguous, writable view. It first copies the elements if they are shared, borrowed or strided. Finish
  /// writing before the tensor is copied or given to an op, since those would see later writes.
  TensorRef mutable_ref() &;

  // Only a named tensor can be assigned, so `t(0) = u` does not compile.
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

 private:
  friend struct detail::TensorAccess;
  explicit Tensor(detail::TensorHeader* adopted) : header_(adopted) {}

  template <Element T, class Range> static Tensor from_range(const Range& values, const Shape& shape) {
    require_count(values.size(), shape);
    Tensor tensor = empty(shape, dtype_of<T>);
    std::copy(values.begin(), values.end(), tensor.header_->ref.data<T>());
    return tensor;
  }

  static void require_count(std::size_t count, const Shape& shape);
  [[noreturn]] static void throw_no_value();
  void require_single() const;
  void convert_to(void* destination, DType dtype) const;

  detail::TensorHandle header_;
};

/// The elements as NumPy prints them. Above 1,000 elements, only the three at each end of an axis are shown.
std::string to_string(const TensorView& tensor);
inline std::string to_string(const Tensor& tensor) { return to_string(tensor.view()); }

}  // namespace lacuna
