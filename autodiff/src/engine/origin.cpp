#include "autodiff/src/engine/origin.hpp"

#include <algorithm>
#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/rule.hpp"

namespace lacuna::detail {
namespace {

OriginHandle make_origin(Origin::Kind kind, const Op* op) {
  return OriginHandle(new (pool_allocate(sizeof(Origin))) Origin{{}, kind, op});
}

Var off_the_tape(const Var& x) { return VarAccess::tensor(x); }

bool is_linear(const Origin* origin) { return origin != nullptr && origin->kind != Origin::Kind::other; }

bool is_product(const Op& op) {
  return op.function == Function::mul || op.function == Function::chain || op.function == Function::div ||
         has(op.traits, Traits::bilinear);
}

bool keeps_linearity(const Op& op, std::span<const Origin* const> inputs) {
  if (is_product(op)) {
    if (inputs.size() > 2) return false;
    return inputs[1] == nullptr || (op.function != Function::div && inputs[0] == nullptr);
  }
  // A maximum is sometimes a view too, but its gradient depends on the values.
  const bool only_moves = op.view != nullptr && op.gradient != nullptr && op.saves == Saves::nothing;
  return only_moves || has(op.traits, Traits::linear) || op.function == Function::add || op.function == Function::sub ||
         op.function == Function::neg || op.function == Function::cast;
}

// To a recording, a number that was computed before it is a constant, even if it was a loss then.
const Origin* origin_for(const Var& result, const Var& input) {
  return is_symbolic(result) && !is_symbolic(input) ? nullptr : VarAccess::origin(input).get();
}

OriginHandle origin_of_result(const Op& op, const Inputs& inputs, const Attributes& attributes, const Var& result) {
  SmallVector<const Origin*, 4> sources;
  int size = 1;
  int last = -1;
  for (int i = 0; i < inputs.size(); ++i) {
    if (sources.emplace_back(origin_for(result, inputs[i])) == nullptr) continue;
    size += sources[i]->size;
    last = i;
  }
  if (last < 0) return {};
  const auto adds_nothing = [&](const Origin* source) { return source == nullptr || source == sources[last]; };
  if (!is_linear(sources[last]) && std::ranges::all_of(sources, adds_nothing)) return VarAccess::origin(inputs[last]);
  if (size > largest_origin) return make_origin(Origin::Kind::other, nullptr);

  const bool is_small = result.shape().is_fixed() && result.size() <= largest_origin;
  const bool has_losses = std::ranges::any_of(sources, is_linear);
  const bool linear = has_losses && is_small && is_floating(result.dtype()) && keeps_linearity(op, sources);
  OriginHandle origin =
      make_origin(linear ? Origin::Kind::linear : Origin::Kind::other, has_losses ? &op : sources[last]->op);
  if (linear) origin->attributes = attributes;
  origin->size = size;
  origin->is_tracked = linear && result.is_tracked();
  for (int i = 0; i < inputs.size(); ++i) {
    const Var& input = inputs[i];
    Var& part = origin->parts.emplace_back();
    if (linear && !is_linear(sources[i])) part = origin->is_tracked ? without_origin(input) : off_the_tape(input);
    if (sources[i] == nullptr) continue;
    VarAccess::origin(part) = origin->is_tracked ? VarAccess::origin(input) : untracked(VarAccess::origin(input));
  }
  return origin;
}

// Each origin after its parts, from left to right. A running total is as deep as it is long, so nothing here recurses.
template <class Follows> std::vector<const Origin*> parts_first(const Origin& origin, const Follows& follows) {
  std::vector<const Origin*> order;
  for (std::vector<const Origin*> waiting{&origin}; !waiting.empty();) {
    order.push_back(waiting.back());
    waiting.pop_back();
    for (const Var& part : order.back()->parts) {
      if (follows(VarAccess::origin(part).get())) waiting.push_back(VarAccess::origin(part).get());
    }
  }
  std::ranges::reverse(order);
  return order;
}

// Applies the ops again, with what `stand_in` gives for each loss.
template <class StandIn> Var recompute_with(std::span<const Origin* const> steps, const StandIn& stand_in) {
  std::vector<Var> stack;
  for (const Origin* step : steps) {
    if (step->kind == Origin::Kind::loss) {
      stack.push_back(stand_in(*step));
      continue;
    }
    VarList inputs = step->parts;
    for (int i = inputs.size() - 1; i >= 0; --i) {
      const bool is_plain = inputs[i].has_value();
      inputs[i] = is_plain ? without_origin(inputs[i]) : std::move(stack.back());
      if (!is_plain) stack.pop_back();
    }
    stack.push_back(apply(*step->op, Inputs(inputs), step->attributes));
  }
  return stack.back();
}

// Whether anything but losses is added in. It notes an obstacle among those things.
bool finds_rest(std::span<const Origin* const> steps, LinearForm& form) {
  bool found = false;
  for (const Origin* step : steps) {
    for (const Var& part : step->parts) {
      if (step->kind == Origin::Kind::loss || !part.has_value()) continue;
      if (VarAccess::origin(part)) form.obstacle = VarAccess::origin(part).get();
      found |= !is_product(*step->op);
    }
  }
  return found;
}

// With `keeps_untracked`, it shares what is not tracked.
OriginHandle copy_origin(const OriginHandle& origin, const std::function<Var(const Var&)>& replace,
                         bool keeps_untracked) {
  SmallVector<std::pair<const Origin*, Origin*>, 8> copies;
  const auto begin_copy = [&](const OriginHandle& source) {
    if (keeps_untracked && !source->is_tracked) return source;
    OriginHandle copy = make_origin(source->kind, source->op);
    copy->attributes = source->attributes;
    copy->reduction = source->reduction;
    copy->size = source->size;
    copies.push_back({source.get(), copy.get()});
    return copy;
  };
  OriginHandle whole = begin_copy(origin);
  // NOLINTNEXTLINE(modernize-loop-convert): copying a part adds a copy.
  for (int next = 0; next < copies.size(); ++next) {
    const auto [source, copy] = copies[next];
    for (const Var& part : source->parts) {
      Var& made = copy->parts.emplace_back(part.has_value() ? replace(part) : Var());
      if (VarAccess::origin(part)) VarAccess::origin(made) = begin_copy(VarAccess::origin(part));
    }
  }
  for (int i = copies.size() - 1; i >= 0; --i) {
    copies[i].second->is_tracked = std::ranges::any_of(copies[i].second->parts, [](const Var& part) {
      return part.is_tracked() || (VarAccess::origin(part) && VarAccess::origin(part)->is_tracked);
    });
  }
  return whole;
}

}  // namespace

void destroy_origin(Counted* counted) noexcept {
  for (auto* waiting = static_cast<Origin*>(counted); waiting != nullptr;) {
    Origin* origin = std::exchange(waiting, waiting->next_to_free);
    for (Var& part : origin->parts) {
      auto* inner = static_cast<Origin*>(VarAccess::origin(part).detach());
      if (inner != nullptr && inner->release()) inner->next_to_free = std::exchange(waiting, inner);
    }
    origin->~Origin();
    pool_free(origin, sizeof(Origin));
  }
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

OriginHandle map_origin(const OriginHandle& origin, const std::function<Var(const Var&)>& replace) {
  return copy_origin(origin, replace, false);
}

OriginHandle untracked(const OriginHandle& origin) { return copy_origin(origin, off_the_tape, true); }

std::vector<const Origin*> losses_within(const Var& x) {
  if (!VarAccess::origin(x)) return {};
  std::vector<const Origin*> all =
      parts_first(*VarAccess::origin(x).get(), [](const Origin* inner) { return inner != nullptr; });
  std::erase_if(all, [](const Origin* origin) { return origin->kind != Origin::Kind::loss; });
  return all;
}

LinearForm linear_form(const Var& x) {
  const Origin* origin = VarAccess::origin(x).get();
  if (!is_linear(origin)) return {{}, without_origin(x), origin};
  const std::vector<const Origin*> steps = parts_first(*origin, is_linear);
  const TrackingScope tracking(true);
  const auto zero = [](const Origin& loss) { return Var(Tensor::zeros({}, loss.parts[0].dtype())); };

  // The coefficients are the slopes, and the rest is the value where every loss is 0.
  LinearForm form;
  std::vector<Var> variables;
  const Var line = recompute_with(steps, [&](const Origin& loss) {
    form.summands.push_back({{}, &loss});
    return variables.emplace_back(fresh_alias(zero(loss)));
  });
  const Var one = Tensor::full(x.shape(), 1, x.dtype());
  const VarList slopes = pull_back({&line, 1}, {&one, 1}, variables, {.differentiable = true});
  for (int i = 0; i < slopes.size(); ++i) form.summands[i].coefficient = slopes[i];
  if (finds_rest(steps, form)) form.rest = recompute_with(steps, zero);
  return form;
}

}  // namespace lacuna::detail
