#include "autodiff/src/ops/control/scan.hpp"

#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {
namespace {

Spec row_spec(const Spec& sequence) {
  if (sequence.shape.rank() == 0) fail("a sequence cannot be a scalar");
  return {sequence.dtype, Dims(extents(sequence.shape, 1, sequence.shape.rank()))};
}

std::int64_t checked_length(const Call& call, const Scan& scan) {
  const Dims& given = numbers_in(scan.length);
  if (given.size() != (scan.sequences > 0 ? 0 : 1)) fail("needs either sequences or one length");
  std::int64_t length = given.empty() ? any_size : given[0];
  if (length < 0 && length != any_size) fail("the number of steps cannot be {}", length);
  for (int i = 0; i < scan.sequences; ++i) {
    const std::int64_t own = call[scan.states + i].shape().dims()[0];
    if (!extents_agree(own, length)) fail("one sequence has {} steps and another {}", length, own);
    if (own != any_size) length = own;
  }
  return length;
}

void infer_scan(const Call& call, Specs& results) {
  const auto& scan = call.attributes.as<Scan>();
  if (scan.states < 0 || scan.sequences < 0 || scan.sequences > call.count() - scan.states) {
    fail("{} inputs cannot hold {} states and {} sequences", call.count(), scan.states, scan.sequences);
  }
  Specs arguments;
  for (int i = 0; i < call.count(); ++i) {
    const bool is_sequence = i >= scan.states && i < scan.states + scan.sequences;
    arguments.push_back(is_sequence ? row_spec(spec_of(call[i])) : spec_of(call[i]));
  }
  const GraphData& body = checked_body(scan.body, arguments);
  if (std::ssize(body.results) < scan.states)
    fail("its body gives {} values for {} states", body.results.size(), scan.states);
  const std::int64_t length = checked_length(call, scan);
  for (int i = 0; i < std::ssize(body.results); ++i) {
    const Spec& spec = result_spec(body, i);
    if (i < scan.states) {
      require_same_state(i, arguments[i], spec);
      results.push_back(arguments[i]);
      continue;
    }
    Dims stacked{length};
    stacked.append(spec.shape.dims());
    results.push_back({spec.dtype, std::move(stacked)});
  }
}

Var stacked_rows(const std::vector<Var>& rows, const Spec& row) {
  if (!rows.empty()) return stack(rows);
  // No step has run to show an extent that depends on data.
  Dims extents{0};
  for (const std::int64_t extent : row.shape.dims()) extents.push_back(extent == any_size ? 0 : extent);
  return zeros(extents, row.dtype);
}

VarList unrolled_scan(std::span<const Var> inputs, const Attributes& attributes) {
  const auto& scan = attributes.as<Scan>();
  const GraphData& body = *scan.body;
  const ScanOperands operands(inputs, scan);
  const std::int64_t length = numbers_in(length_of(operands, scan))[0];
  if (length == any_size) fail("a loop of any length cannot be unrolled");

  Interpreter step(body);
  VarList values(operands.states);
  std::vector<std::vector<Var>> ys(body.results.size() - scan.states);
  for (std::int64_t done = 0; done < length; ++done) {
    const std::int64_t row = scan.reverse ? length - 1 - done : done;
    for (const Var& sequence : operands.sequences) values.push_back(sequence(row));
    values.append(operands.captures);
    values = step(std::move(values));
    for (std::size_t i = 0; i < ys.size(); ++i) ys[i].push_back(std::move(values[scan.states + i]));
    values.resize(scan.states);
    for (int i = 0; i < scan.states; ++i) require_same_state(i, spec_of(operands.states[i]), spec_of(values[i]));
  }
  for (std::size_t i = 0; i < ys.size(); ++i) {
    if (scan.reverse) std::ranges::reverse(ys[i]);
    values.push_back(stacked_rows(std::exchange(ys[i], {}), result_spec(body, scan.states + i)));
  }
  return values;
}

VarList reissue_scan(std::span<const Var> inputs, const Attributes& attributes, std::span<const int> uses) {
  const auto& scan = attributes.as<Scan>();
  const GraphData& body = *scan.body;
  Marks needed(body.values.size());
  for (const ValueId value : body.with_effects(UsedResults(body, uses).values)) needed[value] = true;
  mark_sources(body, scan.states, Along::any_use, needed);

  ScanInputs kept{{}, {}, length_of({inputs, scan}, scan), scan.reverse};
  std::vector<int> kept_uses(uses.begin(), uses.end());
  std::vector<int> parameters;
  for (int i = 0; i < scan.states + scan.sequences; ++i) {
    const bool is_state = i < scan.states;
    if (!needed[body.placeholders[i]] && !(is_state && uses[i] > 0)) continue;
    (is_state ? kept.states : kept.sequences).push_back(inputs[i]);
    if (is_state) kept_uses[i] = 1;
    parameters.push_back(i);
  }
  const UsedResults used(body, kept_uses);
  return used.spread(apply_scan(kept, [&](std::span<const Var> placeholders) {
    VarList arguments(inputs);
    for (std::size_t i = 0; i < parameters.size(); ++i) arguments[parameters[i]] = placeholders[i];
    return replay(body, std::move(arguments), used.values, Effects::keep);
  }));
}

}  // namespace

constexpr Op scan_op{
    .name = "scan",
    .inputs = {0, Arity::unlimited},
    .attributes = defaults<Scan>,
    .saves = Saves::inputs | Saves::outputs,
    .infer = infer_scan,
    .gradient = scan_gradient,
    .composed = unrolled_scan,
    .reissue = reissue_scan,
};

Integers length_of(const ScanOperands& operands, const Scan& scan) {
  return operands.sequences.empty() ? scan.length : Integers(extent(operands.sequences[0], 0));
}

int history_position(const GraphData& body, int states, int state) {
  const auto found = std::find(body.results.begin() + states, body.results.end(), body.placeholders[state]);
  return found == body.results.end() ? -1 : static_cast<int>(found - body.results.begin());
}

VarList apply_scan(const ScanInputs& inputs, const ListFunction& step) {
  Specs parameters = specs_of(inputs.states);
  for (const Var& sequence : inputs.sequences) parameters.push_back(row_spec(spec_of(sequence)));
  Closure closure = close_over(Recording::Scope::loop_body, parameters, step);
  const VarList operands = joined_lists(joined_lists(inputs.states, inputs.sequences), closure.captures);

  // The backward loop needs the states that each step started from, which cost least to keep now.
  const int states = inputs.states.size();
  if (is_tracking() && std::ranges::any_of(operands, &Var::is_tracked)) {
    GraphData& body = closure.body;
    const std::vector<int> uses = body.count_uses(body.results);
    for (int i = 0; i < states; ++i) {
      const ValueId state = body.placeholders[i];
      if (uses[state] > 0 && history_position(body, states, i) < 0) body.results.push_back(state);
    }
  }
  return apply_all(scan_op, Inputs(operands),
                   Scan{closure.share_body(), states, inputs.sequences.size(),
                        inputs.sequences.empty() ? inputs.length : Integers(), inputs.reverse});
}

}  // namespace lacuna::detail
