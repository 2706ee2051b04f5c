#include "lacuna/autodiff/custom.hpp"

#include <algorithm>

#include "core/src/dispatch.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "tests/op_table/row.hpp"

namespace lacuna::op_table {
namespace {

std::vector<Var> product_rule(const GradientCall& call) {
  return {call.upstream * call.inputs[1], call.upstream * call.inputs[0]};
}

Var product(const std::vector<Var>& x) { return x[0] * x[1]; }

TensorType like_first(std::span<const TensorType> inputs) { return inputs[0]; }

void multiply(std::span<const TensorView> inputs, const TensorRef& out) {
  detail::dispatch_floating(out.dtype(), [&]<class T>() {
    const T* first = inputs[0].data<T>();
    std::transform(first, first + out.size(), inputs[1].data<T>(), out.data<T>(), std::multiplies());
  });
}

const Rows rows({
    {"custom_gradient", {real({3, 4}), real({4}).fixed()}, plain([](const Vars& x) {
       return custom_gradient("product", product, product_rule)(x.values);
     })},
    {"custom_op", {real({3, 4}), real({3, 4})}, plain([](const Vars& x) {
       return custom_op({"product", like_first, multiply, product_rule})(x.values);
     })},
});

}  // namespace
}  // namespace lacuna::op_table
