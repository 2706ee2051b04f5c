#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "lacuna/core/detail/layout.hpp"
#include "lacuna/core/dtype.hpp"
#include "lacuna/core/index.hpp"

namespace lacuna {

/// A read-only view of elements that something else owns. Every Tensor and TensorRef converts to one.
class TensorView {
 public:
  TensorView() = default;
  /// Over a caller's row-major elements.
  template <Element T> TensorView(const T* data, const Shape& shape) : TensorView(data, dtype_of<T>, shape) {}
  /// Over a caller's elements, with one stride for each axis, counted in elements.
  template <Element T>
  TensorView(const T* data, const Shape& shape, const Dims& strides)
      : TensorView(data, dtype_of<T>, detail::Layout(shape, strides, 0)) {}

  /// The type of its elements.
  DType dtype() const { return dtype_; }
  /// Its extents.
  const Shape& shape() const { return layout_.shape(); }
  /// The number of axes.
  int rank() const { return shape().rank(); }
  /// The number of elements.
  std::int64_t size() const { return shape().size(); }
  /// The step along each axis, in elements. It may be negative, or zero where the axis is broadcast.
  const Dims& strides() const { return layout_.strides(); }
  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const { return layout_.is_contiguous(); }

  /// The address of the first element.
  const std::byte* bytes() const { return base_ + layout_.offset() * size_of(dtype_); }
  /// The first element. Throws unless `T` is the dtype's type.
  template <Element T> const T* data() const {
    if (dtype_ != dtype_of<T>) throw_not(dtype_of<T>);
    return reinterpret_cast<const T*>(base_) + layout_.offset();
  }

  /// A part of the same memory, indexed as in NumPy.
  TensorView slice(std::span<const Index> index) const;
  /// The same, with the index written out: `view(0, Slice{1, -1})`.
  template <std::convertible_to<Index>... Entries> TensorView operator()(const Entries&... entries) const {
    return slice(std::array<Index, sizeof...(Entries)>{entries...});
  }

  /// @cond internal
  TensorView(const void* base, DType dtype, const Shape& shape)
      : base_(static_cast<const std::byte*>(base)), layout_(shape), dtype_(dtype) {}
  TensorView(const void* base, DType dtype, detail::Layout layout)
      : base_(static_cast<const std::byte*>(base)), layout_(std::move(layout)), dtype_(dtype) {}
  const detail::Layout& layout() const { return layout_; }
  const std::byte* base() const { return base_; }
  void rebase(const void* base) { base_ = static_cast<const std::byte*>(base); }
  TensorView with_layout(detail::Layout layout) const { return {base_, dtype_, std::move(layout)}; }
  /// @endcond

 private:
  [[noreturn]] void throw_not(DType wanted) const;

  const std::byte* base_ = nullptr;
  detail::Layout layout_;
  DType dtype_ = DType::f32;
};

/// A writable view of elements that something else owns. Its copies and slices alias.
class TensorRef : public TensorView {
 public:
  TensorRef() = default;
  /// Over a caller's row-major elements.
  template <Element T> TensorRef(T* data, const Shape& shape) : TensorView(data, shape) {}
  /// Over a caller's elements, with one stride for each axis, counted in elements.
  template <Element T> TensorRef(T* data, const Shape& shape, const Dims& strides) : TensorView(data, shape, strides) {}

  /// The address of the first element, to write through.
  std::byte* bytes() const { return const_cast<std::byte*>(TensorView::bytes()); }
  /// The first element, to write through. Throws unless `T` is the dtype's type.
  template <Element T> T* data() const { return const_cast<T*>(TensorView::data<T>()); }

  /// A writable part of the same memory, indexed as in NumPy.
  TensorRef slice(std::span<const Index> index) const { return TensorRef(TensorView::slice(index)); }
  /// The same, with the index written out: `ref(0, Slice{1, -1})`.
  template <std::convertible_to<Index>... Entries> TensorRef operator()(const Entries&... entries) const {
    return slice(std::array<Index, sizeof...(Entries)>{entries...});
  }

  // Assigning to a slice would rebind a temporary and write nothing, so it does not compile. Use `ops::copy`.
  TensorRef(const TensorRef&) = default;
  TensorRef& operator=(const TensorRef&) & = default;

  /// @cond internal
  TensorRef(void* base, DType dtype, const Shape& shape) : TensorView(base, dtype, shape) {}
  TensorRef(void* base, DType dtype, detail::Layout layout) : TensorView(base, dtype, std::move(layout)) {}
  TensorRef with_layout(detail::Layout layout) const { return TensorRef(TensorView::with_layout(std::move(layout))); }
  /// @endcond

 private:
  explicit TensorRef(TensorView view) : TensorView(std::move(view)) {}
};

}  // namespace lacuna
