#include "lacuna/autodiff/checks.hpp"

#include "autodiff/src/engine/apply.hpp"
#include "autodiff/src/ops/table.hpp"
#include "ops/src/elementwise/map.hpp"
#include "ops/src/reduce/count.hpp"

namespace lacuna {
namespace detail {
namespace {

void require_finite_kernel(const Call& call, Outputs out) {
  Tensor finite = Tensor::empty(call[0].shape(), DType::boolean);
  kernels::map(Function::is_finite, call.inputs, finite.mutable_ref());
  kernels::count_true(finite, ~AxisSet{0}, *out[0]);
  if (const std::int64_t faults = finite.size() - *out[0]->data<std::int64_t>(); faults > 0) {
    throw NonFiniteError(fmt::format("{} of {} entries are NaN or infinite", faults, finite.size()));
  }
}

// Its result is the number of entries.
constexpr Op require_finite_op{
    .name = "require_finite",
    .traits = Traits::has_effect,
    .infer =
        [](const Call&, Specs& results) {
          results.push_back({DType::i64, {}});
        },
    .kernel = require_finite_kernel,
};

}  // namespace

OpList check_ops() { return {&require_finite_op}; }

}  // namespace detail

void require_finite(const Var& x) { detail::apply(detail::require_finite_op, {x}); }
void require_finite(const Masked& x) { require_finite(x.zero_filled()); }

}  // namespace lacuna
