#include "autodiff/src/engine/origin.hpp"

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/rule.hpp"

namespace lacuna::detail {
namespace {

OriginHandle make_origin(Origin::Kind kind, const Op* op) {
  return OriginHandle(new (pool_allocate(sizeof(Origin))) Origin{{}, kind, op});
}

Var off_the_tape(const Var& x) { return VarAccess::tensor(x); }

bool is_linear_in_losses(const Var& x) {
  return VarAccess::origin(x) && VarAccess::origin(x)->kind != Origin::Kind::other;
}

bool is_product(const Op& op) {
  return op.function == Function::mul || op.function == Function::chain || op.function == Function::div ||
         has(op.traits, Traits::bilinear);
}

bool keeps_linearity(const Op& op, const Inputs& inputs) {
  if (is_product(op)) {
    if (inputs.size() > 2) return false;
    const bool second_is_plain = !VarAccess::origin(inputs[1]);
    return second_is_plain || (op.function != Function::div && !VarAccess::origin(inputs[0]));
  }
  // A maximum is sometimes a view too, but its gradient depends on the values.
  const bool only_moves = op.view != nullptr && op.gradient != nullptr && op.saves == Saves::nothing;
  return only_moves || has(op.traits, Traits::linear) || op.function == Function::add || op.function == Function::sub ||
         op.function == Function::neg || op.function == Function::cast;
}

OriginHandle origin_of_result(const Op& op, const Inputs& inputs, const Attributes& attributes, const Var& result) {
  int size = 1;
  const OriginHandle* obstacle = nullptr;
  for (int i = 0; i < inputs.size(); ++i) {
    const OriginHandle& origin = VarAccess::origin(inputs[i]);
    if (is_linear_in_losses(inputs[i])) {
      size += origin->size;
    } else if (origin) {
      obstacle = &origin;
    }
  }
  if (size == 1) return *obstacle;
  if (size > largest_origin) return make_origin(Origin::Kind::other, nullptr);
  const bool is_small = result.shape().is_fixed() && result.size() <= largest_origin;
  if (!is_small || !is_floating(result.dtype()) || !keeps_linearity(op, inputs)) {
    return make_origin(Origin::Kind::other, &op);
  }

  OriginHandle origin = make_origin(Origin::Kind::linear, &op);
  origin->attributes = attributes;
  origin->size = size;
  origin->is_tracked = result.is_tracked();
  for (int i = 0; i < inputs.size(); ++i) {
    const Var& input = inputs[i];
    Var& part = origin->parts.emplace_back();
    if (!is_linear_in_losses(input)) part = result.is_tracked() ? input : off_the_tape(input);
    if (!VarAccess::origin(input)) continue;
    VarAccess::origin(part) = result.is_tracked() ? VarAccess::origin(input) : untracked(VarAccess::origin(input));
  }
  return origin;
}

// Applies the ops again, with what `stand_in` gives for each loss.
template <class StandIn> Var recompute_with(const Origin& origin, const StandIn& stand_in) {
  if (origin.kind == Origin::Kind::loss) return stand_in(origin);
  VarList inputs;
  for (const Var& part : origin.parts) {
    inputs.push_back(part.has_value() ? without_origin(part)
                                      : recompute_with(*VarAccess::origin(part).get(), stand_in));
  }
  return apply(*origin.op, Inputs(inputs), origin.attributes);
}

// Whether anything but losses is added in. It notes an obstacle among those things.
bool finds_rest(const Origin& origin, LinearForm& form) {
  if (origin.kind == Origin::Kind::loss) return false;
  bool found = false;
  for (const Var& part : origin.parts) {
    const Origin* inner = VarAccess::origin(part).get();
    if (part.has_value() && inner != nullptr) form.obstacle = inner;
    found |= part.has_value() ? !is_product(*origin.op) : finds_rest(*inner, form);
  }
  return found;
}

}  // namespace

void destroy_origin(Counted* counted) noexcept {
  auto* origin = static_cast<Origin*>(counted);
  origin->~Origin();
  pool_free(origin, sizeof(Origin));
}

Var marked_as_loss(Var value, const Var& weight, const Var& unscored, std::uint8_t reduction) {
  OriginHandle origin = make_origin(Origin::Kind::loss, nullptr);
  origin->parts.emplace_back(without_origin(value));
  origin->parts.emplace_back(off_the_tape(weight));
  origin->parts.emplace_back(off_the_tape(unscored));
  origin->reduction = reduction;
  origin->has_tracked_weight = weight.is_tracked();
  origin->is_tracked = value.is_tracked();
  VarAccess::origin(value) = std::move(origin);
  return value;
}

Var not_linear_in_losses(Var x, const Op& op) {
  VarAccess::origin(x) = make_origin(Origin::Kind::other, &op);
  return x;
}

void pass_on_origins(const Op& op, const Inputs& inputs, const Attributes& attributes, VarList& results) {
  if (has(op.traits, Traits::reads_shapes_only)) return;
  for (Var& result : results) VarAccess::origin(result) = origin_of_result(op, inputs, attributes, result);
}

OriginHandle copy_without_parts(const Origin& origin) {
  OriginHandle copy = make_origin(origin.kind, origin.op);
  copy->attributes = origin.attributes;
  copy->reduction = origin.reduction;
  copy->size = origin.size;
  return copy;
}

OriginHandle untracked(const OriginHandle& origin) {
  return origin->is_tracked ? map_origin(origin, off_the_tape) : origin;
}

LinearForm linear_form(const Var& x) {
  if (!is_linear_in_losses(x)) return {{}, without_origin(x), VarAccess::origin(x).get()};
  const Origin& origin = *VarAccess::origin(x).get();
  const TrackingScope tracking(true);
  const auto zero = [](const Origin& loss) { return Var(Tensor::zeros({}, loss.parts[0].dtype())); };

  // The coefficients are the slopes, and the rest is the value where every loss is 0.
  LinearForm form;
  std::vector<Var> variables;
  const Var line = recompute_with(origin, [&](const Origin& loss) {
    form.summands.push_back({{}, &loss});
    return variables.emplace_back(fresh_alias(zero(loss)));
  });
  const Var one = Tensor::full(x.shape(), 1, x.dtype());
  const VarList slopes = pull_back({&line, 1}, {&one, 1}, variables, {.differentiable = true});
  for (int i = 0; i < slopes.size(); ++i) form.summands[i].coefficient = slopes[i];
  if (finds_rest(origin, form)) form.rest = recompute_with(origin, zero);
  return form;
}

}  // namespace lacuna::detail
