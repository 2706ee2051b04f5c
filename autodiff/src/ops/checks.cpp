#include "lacuna/autodiff/checks.hpp"

#include <algorithm>

#include "autodiff/src/engine/batched_call.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ops/checks.hpp"
#include "autodiff/src/ops/table.hpp"
#include "core/src/walk.hpp"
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
    .batched = [](BatchedCall& call) { return VarList{repeated(call.apply_with({})[0], call.rows)}; },
};

constexpr std::array<std::string_view, 8> complaints{
    "the times run backwards, from {} to {}; sort the steps by time",
    "the id {} is not that of one of {} segments; hide the id of a row that belongs to none",
    "no root was found: after {} steps the equations are still off by {}; try another guess, or more steps",
    "it got to the time {} on its way to {}; the system may be stiff or blow up there, or need more steps",
    "the model's loops come to {} steps, over the limit of {}; load it with a higher Limits::max_loop_steps",
    "the value {} is not one of the model's {} categories",
    "sample {} has the blank, {}, among its labels; hide padding, or choose another class as the blank",
    "sample {} has no alignment of its labels with its {} frames; give more frames, or set CtcOptions::unalignable",
};

struct Check {
  Requirement requirement = {};
  Fields fields() { return {{"requirement", Choice(&requirement, static_cast<Requirement>(complaints.size() - 1))}}; }
};

void checked_kernel(const Call& call, Outputs out) {
  const Tensor holds = Tensor::borrow(call[1]).contiguous();
  const std::span entries(holds.data<bool>(), holds.size());
  if (const auto fault = std::ranges::find(entries, false); fault != entries.end()) {
    const auto figure = [&](int input) {
      return to_string(Tensor::borrow(call[input]).broadcast_to(holds.shape()).reshape({-1})(fault - entries.begin()));
    };
    const auto requirement = static_cast<std::size_t>(call.attributes.as<Check>().requirement);
    throw Error(fmt::format(fmt::runtime(complaints[requirement]), figure(2), figure(3)));
  }
  copy_elements(call[0], *out[0]);
}

// (x, holds, first, second). It gives x back, so it runs whenever that is used and needs no effect.
constexpr Op checked_op{
    .name = "checked",
    .inputs = {4},
    .attributes = defaults<Check>,
    .infer =
        [](const Call& call, Specs& results) {
          require_same_dtype(DType::boolean, call[1].dtype());
          for (const int figure : {2, 3}) require_broadcast(call[figure].shape(), call[1].shape());
          results.push_back({call[0].dtype(), call[0].shape()});
        },
    .kernel = checked_kernel,
    .signature = "(...)",
    .gradient = [](Backward& rule) { rule.give(0, rule.upstream()); },
    .composed = [](std::span<const Var> inputs, const Attributes&) -> VarList { return {inputs[0]}; },
};

}  // namespace

OpList check_ops() { return {&require_finite_op, &checked_op}; }

Requirement requirement_in(const Attributes& attributes) { return attributes.as<Check>().requirement; }

Var checked(const Var& x, Requirement requirement, const Var& holds, const Var& first, const Var& second) {
  return apply(checked_op, {x, holds, detach(first), detach(second)}, Check{requirement});
}

}  // namespace detail

void require_finite(const Var& x) { detail::apply(detail::require_finite_op, {x}); }
void require_finite(const Masked& x) { require_finite(x.zero_filled()); }

}  // namespace lacuna
