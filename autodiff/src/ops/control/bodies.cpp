#include "autodiff/src/ops/control/bodies.hpp"

#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"

namespace lacuna::detail {

Specs specs_of(std::span<const Var> values) {
  Specs specs;
  for (const Var& value : values) specs.push_back(spec_of(value));
  return specs;
}

const GraphData& checked_body(const Body& body, std::span<const Spec> arguments) {
  if (!body || body->results.empty()) fail("needs a body that has a result");
  if (body->placeholders.size() != arguments.size()) {
    fail("its body takes {} values, not {}", body->placeholders.size(), arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Spec& taken = body->values[body->placeholders[i]].spec;
    if (specs_agree(taken, arguments[i])) continue;
    fail("value {} of its body is {}, not {}", i, to_string(taken), to_string(arguments[i]));
  }
  return *body;
}

void require_same_state(int position, const Spec& state, const Spec& next) {
  if (specs_agree(state, next)) return;
  fail("a state keeps its dtype and shape, but value {} of it is {} before a step and {} after", position,
       to_string(state), to_string(next));
}

VarList joined_lists(std::span<const Var> front, std::span<const Var> back) {
  VarList all(front);
  all.append(back);
  return all;
}

VarList inputs_of(const Backward& rule, int first) {
  VarList inputs;
  for (int i = first; i < rule.input_count(); ++i) inputs.push_back(rule.input(i));
  return inputs;
}

UsedResults::UsedResults(const GraphData& body, std::span<const int> uses) {
  for (int i = 0; i < std::ssize(body.results); ++i) {
    if (uses[i] == 0) continue;
    positions.push_back(i);
    values.push_back(body.results[i]);
  }
}

VarList UsedResults::spread(std::span<const Var> used) const {
  VarList all(positions.empty() ? 0 : positions.back() + 1, Var());
  for (std::size_t i = 0; i < positions.size(); ++i) all[positions[i]] = used[i];
  return all;
}

Pullback::Pullback(Backward& rule, int first, std::initializer_list<const GraphData*> bodies, int states)
    : rule_(rule), first_(first) {
  for (int i = 0; i < rule.output_count(); ++i) {
    if (rule.upstream(i).has_value()) seeded_.push_back(i);
  }
  std::vector<bool> reached(rule.input_count() - first);
  for (const GraphData* body : bodies) {
    Marks marks(body->values.size());
    for (const int result : seeded_) {
      marks[body->results[result]] = true;
      // A loop of no steps passes its states on.
      if (result < states) reached[result] = true;
    }
    mark_sources(*body, states, Along::gradients, marks);
    for (std::size_t i = 0; i < reached.size(); ++i) reached[i] = reached[i] || marks[body->placeholders[i]];
  }
  for (int i = 0; i < std::ssize(reached); ++i) {
    if (reached[i] && rule.needs(first + i)) targets_.push_back(i);
  }
}

VarList Pullback::through(const ListFunction& function) const {
  VarList inputs = inputs_of(rule_, first_);
  VarList aliases;
  VarList results;
  {
    const TrackingScope tracking(true);
    for (const int target : targets_) aliases.push_back(inputs[target] = fresh_alias(inputs[target]));
    results = function(inputs);
  }
  VarList outputs;
  VarList cotangents;
  for (const int result : seeded_) {
    outputs.push_back(results[result]);
    cotangents.push_back(rule_.upstream(result));
  }
  VarList gradients = pull_back(outputs, cotangents, aliases, {.differentiable = differentiable_, .keep_graph = true});
  for (int i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].has_value()) gradients[i] = zeros_like(aliases[i]);
  }
  return gradients;
}

VarList Pullback::through(const GraphData& body) const {
  std::vector<int> uses(body.results.size());
  for (const int result : seeded_) uses[result] = 1;
  const UsedResults used(body, uses);
  return through([&](std::span<const Var> inputs) {
    return used.spread(replay(body, VarList(inputs), used.values, Effects::skip));
  });
}

void Pullback::give(std::span<const Var> gradients) const {
  for (std::size_t i = 0; i < targets_.size(); ++i) rule_.give(first_ + targets_[i], gradients[i]);
}

}  // namespace lacuna::detail
