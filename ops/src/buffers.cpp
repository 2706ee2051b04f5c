#include "lacuna/ops/buffers.hpp"

#include "ops/src/elementwise/map.hpp"
#include "ops/src/gemm/matmul.hpp"
#include "ops/src/overlap.hpp"
#include "ops/src/reduce/reduce.hpp"

namespace lacuna::ops {
namespace {

using detail::fail;
using detail::Function;
using detail::require_same_dtype;
using detail::with_context;

bool is_same_view(const TensorView& a, const TensorView& b) {
  return a.bytes() == b.bytes() && a.shape() == b.shape() && a.strides() == b.strides();
}

void map_checked(std::string_view name, Function function, std::initializer_list<const TensorView*> inputs,
                 const TensorRef& out) {
  with_context(name, [&] {
    kernels::require_distinct_elements(out);
    // An integer division may fail half way, and `out` should then be as it was.
    bool in_place = function != Function::div || is_floating(out.dtype());
    for (const TensorView* input : inputs) {
      require_same_dtype(input->dtype(), out.dtype());
      detail::require_broadcast(input->shape(), out.shape());
      in_place = in_place && (is_same_view(*input, out) || !detail::may_overlap(*input, out));
    }
    if (in_place) return kernels::map(function, inputs, out);
    kernels::write_apart({&out}, out, [&](const TensorRef& target) { kernels::map(function, inputs, target); });
  });
}

Tensor scalar_for(std::string_view name, Scalar value, const TensorRef& out) {
  return with_context(name, [&] { return Tensor::full({}, value, out.dtype()); });
}

}  // namespace

void fill(Scalar value, const TensorRef& out) {
  map_checked("ops::fill", Function::cast, {&scalar_for("ops::fill", value, out).view()}, out);
}

void copy(const TensorView& x, const TensorRef& out) { map_checked("ops::copy", Function::cast, {&x}, out); }

void scale(const TensorView& x, Scalar factor, const TensorRef& out) {
  map_checked("ops::scale", Function::mul, {&x, &scalar_for("ops::scale", factor, out).view()}, out);
}

void add(const TensorView& a, const TensorView& b, const TensorRef& out) {
  map_checked("ops::add", Function::add, {&a, &b}, out);
}

void subtract(const TensorView& a, const TensorView& b, const TensorRef& out) {
  map_checked("ops::subtract", Function::sub, {&a, &b}, out);
}

void multiply(const TensorView& a, const TensorView& b, const TensorRef& out) {
  map_checked("ops::multiply", Function::mul, {&a, &b}, out);
}

void divide(const TensorView& a, const TensorView& b, const TensorRef& out) {
  map_checked("ops::divide", Function::div, {&a, &b}, out);
}

void sum(const TensorView& x, const Dims& axes, const TensorRef& out) {
  with_context("ops::sum", [&] {
    require_same_dtype(x.dtype(), out.dtype());
    if (x.dtype() == DType::boolean) fail("not defined for bool");
    const detail::AxisSet set = detail::resolve_axes(axes, x.rank());
    const Shape expected = kernels::reduced_shape(x.shape(), set, out.rank() == x.rank());
    if (out.shape() != expected) {
      fail("the sum of {} over {} has the shape {}, not {}", x.shape(), detail::list_text(axes), expected, out.shape());
    }
    kernels::write_apart({&x}, out, [&](const TensorRef& target) { reduce(kernels::Fold::sum, x, set, target); });
  });
}

void matmul(const TensorView& a, const TensorView& b, const TensorRef& out) {
  with_context("ops::matmul", [&] {
    require_same_dtype(a.dtype(), out.dtype());
    require_same_dtype(b.dtype(), out.dtype());
    const Shape expected = kernels::matmul_shape(a.shape(), b.shape());
    if (out.shape() != expected)
      fail("{} times {} has the shape {}, not {}", a.shape(), b.shape(), expected, out.shape());
    kernels::write_apart({&a, &b}, out, [&](const TensorRef& target) { kernels::matmul(a, b, nullptr, target); });
  });
}

}  // namespace lacuna::ops
