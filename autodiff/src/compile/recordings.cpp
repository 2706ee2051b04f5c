#include "autodiff/src/compile/recordings.hpp"

#include <algorithm>

#include "autodiff/src/compile/passes.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/rule.hpp"

namespace lacuna::detail {
namespace {

// Gives the results, and after them the values that their origins hold.
VarList with_origins(const NestedValues& results, std::vector<OriginHandle>& origins) {
  VarList values(results.vars);
  for (const Var& result : results.vars) {
    OriginHandle& origin = origins.emplace_back(VarAccess::origin(result));
    if (!origin) continue;
    origin = map_origin(origin, [&](const Var& part) {
      values.push_back(part);
      return Var(VarAccess::tensor(part));
    });
  }
  return values;
}

}  // namespace

bool Signature::fits(Invoker caller, const NestedValues& arguments) const {
  const auto same_spec = [](const Spec& spec, const Var& x) {
    return spec.dtype == x.dtype() && spec.shape == x.shape();
  };
  const auto same_names = [](const auto& a, const auto& b) { return a == b || (a && b && *a == *b); };
  return invoker == caller && tracking == is_tracking() && nesting.counts == arguments.nesting.counts &&
         std::ranges::equal(specs, arguments.vars, same_spec) &&
         std::ranges::equal(nesting.axis_names, arguments.nesting.axis_names, same_names) &&
         std::ranges::equal(tracked, arguments.vars, {}, {}, carries_gradient) &&
         std::ranges::all_of(frozen, [](const auto& seen) { return seen.first->frozen == seen.second; });
}

void Recorded::finish(NestedValues& results) const {
  results.nesting = result_nesting;
  int next = static_cast<int>(origins.size());
  for (std::size_t i = 0; i < origins.size(); ++i) {
    if (!origins[i]) continue;
    VarAccess::origin(results.vars[i]) =
        map_origin(origins[i], [&](const Var&) { return std::move(results.vars[next++]); });
  }
}

std::shared_ptr<const Recorded> Recordings::recorded_for(Invoker invoker, const NestedValues& arguments) {
  // What another thread was changing at a fork cannot even be destroyed.
  if (mutex_.lock()) {
    std::construct_at(&constants_);
    std::construct_at(&known_);
  }
  const std::scoped_lock lock(std::adopt_lock, mutex_);
  std::erase_if(known_, [](const auto& known) { return known.expired(); });
  for (const auto& known : known_) {
    if (auto held = known.lock(); held && held->signature.fits(invoker, arguments)) return held;
  }

  auto recorded = std::make_shared<Recorded>(Recorded{{invoker, arguments.nesting, is_tracking()}});
  GraphData graph = record(arguments, *recorded);
  for (const CellRecord& used : graph.cells) recorded->signature.frozen.emplace_back(used.cell, used.cell->frozen);
  constants_.share(graph);
  recorded->graph = std::make_shared<const GraphData>(optimized(std::move(graph)));
  known_.emplace_back(recorded);
  return recorded;
}

GraphData Recordings::record(const NestedValues& arguments, Recorded& recorded) {
  Signature& signature = recorded.signature;
  const NodeHandle start = make_leaf({DType::f32, {}});
  Recording recording;
  NestedValues placeholders{{}, arguments.nesting};
  for (const Var& argument : arguments.vars) {
    const Var placeholder = recording.placeholder(signature.specs.emplace_back(spec_of(argument)));
    signature.tracked.push_back(carries_gradient(argument));
    placeholders.vars.push_back(carries_gradient(argument) ? fresh_alias(placeholder) : placeholder);
  }
  const NestedValues results = signature.invoker(function(), placeholders);
  with_context("compile", [&] { recording.refuse_local_cells(); });
  recorded.result_nesting = results.nesting;
  const VarList values = with_origins(results, recorded.origins);
  if (!options_.differentiable || std::ranges::none_of(values, carries_gradient)) return recording.finish(values);
  recorded.backward = std::make_shared<BackwardPlan>(recording, placeholders.vars, values, *start.get(), constants_);
  return recorded.backward->forward();
}

}  // namespace lacuna::detail
