#include "lacuna/core/tensor.hpp"

#include "core/src/dispatch.hpp"
#include "core/src/parallel.hpp"
#include "core/src/tensor_access.hpp"
#include "core/src/views.hpp"
#include "core/src/walk.hpp"

namespace lacuna {

using detail::fail;
using detail::Layout;
using detail::TensorAccess;
using detail::TensorHeader;
using detail::with_context;

namespace {

constexpr std::size_t header_bytes = detail::round_up(sizeof(TensorHeader), detail::storage_alignment);

TensorHeader* header_without_elements(const void* base, DType dtype, Layout layout) {
  void* block = detail::pool_allocate(header_bytes);
  return new (block) TensorHeader(const_cast<void*>(base), dtype, std::move(layout), header_bytes);
}

}  // namespace

void detail::destroy_tensor(Counted* counted) noexcept {
  auto* header = static_cast<TensorHeader*>(counted);
  const std::size_t bytes = header->block_bytes;
  header->~TensorHeader();
  pool_free(header, bytes);
}

Tensor TensorAccess::view_of(const Tensor& tensor, Layout layout) {
  Tensor result(header_without_elements(tensor.view().base(), tensor.dtype(), std::move(layout)));
  result.header_->owner = tensor.header_->owner ? tensor.header_->owner : tensor.header_;
  result.header_->borrowed = tensor.header_->borrowed;
  return result;
}

Tensor TensorAccess::symbolic(DType dtype, const Shape& shape, std::uint64_t symbol) {
  Tensor result(header_without_elements(nullptr, dtype, Layout(shape)));
  result.header_->symbol = symbol;
  return result;
}

bool TensorAccess::is_writable(const Tensor& tensor) {
  if (!tensor.is_contiguous()) return false;
  const TensorHeader& header = *tensor.header_.get();
  return header.is_unique() && !header.borrowed && (!header.owner || header.owner->is_unique());
}

Tensor Tensor::empty(const Shape& shape, DType dtype) {
  const std::size_t bytes = header_bytes + shape.size() * size_of(dtype);
  auto* block = static_cast<std::byte*>(detail::pool_allocate(bytes));
  return Tensor(new (block) TensorHeader(block + header_bytes, dtype, shape, bytes));
}

Tensor Tensor::zeros(const Shape& shape, DType dtype) { return full(shape, 0, dtype); }

Tensor Tensor::full(const Shape& shape, Scalar value, DType dtype) {
  return detail::dispatch(dtype, [&]<class T>() {
    const T element = value.as<T>();
    Tensor tensor = empty(shape, dtype);
    std::fill_n(tensor.header_->ref.data<T>(), shape.size(), element);
    return tensor;
  });
}

Tensor Tensor::copy_of(const TensorView& view) {
  Tensor tensor = empty(view.shape(), view.dtype());
  detail::copy_elements(view, tensor.header_->ref);
  return tensor;
}

Tensor Tensor::borrow(const TensorView& view) {
  if (view.base() == nullptr && view.size() > 0) fail("borrow: the address of {} is null", detail::type_text(view));
  Tensor tensor(header_without_elements(view.base(), view.dtype(), view.layout()));
  tensor.header_->borrowed = true;
  return tensor;
}

Tensor Tensor::slice(std::span<const Index> index) const {
  return TensorAccess::view_of(*this, view().slice(index).layout());
}

Tensor Tensor::reshape(const Dims& extents) const {
  const Shape target = with_context("reshape", [&] { return detail::resolve_reshape(shape(), extents); });
  if (auto layout = detail::reshaped(view().layout(), target)) {
    return TensorAccess::view_of(*this, std::move(*layout));
  }
  return TensorAccess::view_of(copy_of(*this), Layout(target));
}

Tensor Tensor::permute(const Dims& axes) const {
  return TensorAccess::view_of(*this, with_context("permute", [&] { return detail::permuted(view().layout(), axes); }));
}

Tensor Tensor::broadcast_to(const Shape& shape) const {
  return TensorAccess::view_of(*this,
                               with_context("broadcast_to", [&] { return detail::broadcast(view().layout(), shape); }));
}

Tensor Tensor::contiguous() const { return is_contiguous() ? *this : copy_of(*this); }

TensorRef Tensor::mutable_ref() & {
  if (!TensorAccess::is_writable(*this)) *this = copy_of(*this);
  return header_->ref;
}

void Tensor::require_count(std::size_t count, const Shape& shape) {
  if (static_cast<std::int64_t>(count) != shape.size()) {
    fail("Tensor::from: {} values were given for the shape {}, which has {}", count, shape, shape.size());
  }
}

void Tensor::throw_no_value() {
  fail("this Tensor or Var holds no value: it is default-constructed or was moved from");
}

void Tensor::require_single() const {
  if (size() != 1) fail("item: {} has {} elements, not 1", detail::type_text(*this), size());
}

void Tensor::convert_to(void* destination, DType dtype) const {
  const Tensor packed = contiguous();
  detail::dispatch(packed.dtype(), [&]<class From>() {
    detail::dispatch(dtype, [&]<class To>() {
      const From* source = packed.data<From>();
      std::transform(source, source + packed.size(), static_cast<To*>(destination), detail::convert<To, From>);
    });
  });
}

TensorView TensorView::slice(std::span<const Index> index) const {
  return with_layout(with_context("slice", [&] { return detail::sliced(layout_, index); }));
}

void TensorView::throw_not(DType wanted) const {
  fail("data: the elements of {} are not {}", detail::type_text(*this), wanted);
}

}  // namespace lacuna
