// If, Loop and Scan.
#include "lacuna/autodiff/control.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/ops/checks.hpp"
#include "core/src/shape_rules.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"
#include "interop/src/onnx_import/sequences.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

using Vars = std::vector<Var>;

bool are_alike(const Var& a, const Var& b) {
  return a.dtype() == b.dtype() && detail::shapes_agree(a.shape(), b.shape());
}

const Var& tensor_in(const Value& value) {
  if (value.sequence) fail("its body gives a sequence in place of a tensor");
  return value.var;
}

// x, with the extents in which it differs from `other` left for a run to find.
Var opened_against(const Var& x, const Shape& other, const Var& predicate) {
  if (detail::shapes_agree(x.shape(), other)) return x;
  Entries sizes = sizes_of(x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape().dims()[axis] != other.dims()[axis]) sizes[axis] = where(predicate, sizes[axis], sizes[axis]);
  }
  return reshape(x, list_of(sizes));
}

std::vector<Value> branched(const Node& node) {
  Surroundings& around = node.surroundings();
  const Var predicate = node.scalar(0);
  // Exporters ask about fixed sizes in this way, and the other branch may then not even fit.
  if (const std::optional<std::int64_t> known = number_in(predicate))
    return around.record(node.graph(*known != 0 ? "then_branch" : "else_branch"), {});

  const Var steps = around.loop_steps;
  std::vector<Value> outputs;
  Vars firsts;
  const auto branch = [&](std::string_view name) {
    const detail::Override own_count(around.loop_steps, steps);
    const std::vector<Value> values = around.record(node.graph(name), {});
    const bool is_second = !outputs.empty();
    if (is_second && values.size() != outputs.size())
      fail("one branch has {} outputs and the other {}", outputs.size(), values.size());
    Vars results;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& sequence = values[i].sequence;
      if (sequence && sequence->head != nullptr) node.refuse("that gives a sequence which its loop carries");
      results.push_back(sequence ? as_one_run(node, *sequence) : values[i].var);
      if (!is_second) continue;
      if (results[i].rank() != firsts[i].rank() || !sequence != !outputs[i].sequence)
        node.refuse("whose branches give values of different ranks");
      results[i] = opened_against(results[i], firsts[i].shape(), predicate);
    }
    outputs = values;
    firsts = results;
    if (steps.has_value()) results.push_back(around.loop_steps);
    return results;
  };
  const Vars results = cond(
      predicate, [&] { return branch("then_branch"); }, [&] { return branch("else_branch"); });
  if (steps.has_value()) around.loop_steps = results.back();
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] =
        outputs[i].sequence ? value_of_sequence({{results[i]}}) : Value{.var = results[i], .narrow = outputs[i].narrow};
  return outputs;
}

// A loop starts from the count of steps that the loops around it have come to, and hands its own back. So nested loops
// share one limit, and do not multiply it.
class StepCount {
 public:
  explicit StepCount(const Node& node) : around_(node.surroundings()), outer_(around_.loop_steps) {}

  Var start() const { return outer_.has_value() ? outer_ : entry(0); }

  /// x, for a run in which `steps` are within the limit.
  Var guarded(const Var& x, const Var& steps) const {
    const Var limit = entry(around_.limits().max_loop_steps);
    return detail::checked(x, detail::Requirement::steps_within_limit, less_equal(steps, limit), steps, limit);
  }

  /// Records the body, which starts with the count at `steps` and leaves it there.
  std::vector<Value> record(const Subgraph& body, std::vector<Value> arguments, Var& steps) const {
    const detail::Override inside(around_.loop_steps, steps);
    std::vector<Value> results = around_.record(body, std::move(arguments));
    steps = around_.loop_steps;
    return results;
  }

  void finish(const Var& steps) const {
    if (outer_.has_value()) around_.loop_steps = steps;
  }

 private:
  Surroundings& around_;
  Var outer_;
};

Var next_state(const Node& node, const Var& state, const Value& next) {
  if (!are_alike(state, tensor_in(next))) node.refuse("that carries a value whose shape or type changes");
  return next.var;
}

// The node takes (most steps, condition, carried...), and its body (step, condition, carried...). The body gives
// (condition, carried..., stacked...). A carried sequence can only grow, so what a step adds to it is stacked too.
class LoopNode {
 public:
  explicit LoopNode(const Node& node) : node_(node), body_(node.graph("body")), count_(node) {
    for (int input = 2; input < node.input_count(); ++input) carried_.push_back(node.any_value(input));
    if (body_.outputs.size() <= carried_.size())
      fail("its body has {} outputs for a condition and {} carried values", body_.outputs.size(), carried_.size());
  }

  std::vector<Value> record() {
    Vars first{entry(0), node_.has_input(1) ? node_.scalar(1) : always(), count_.start()};
    for (const Value& value : carried_) {
      if (!value.sequence) first.push_back(value.var);
    }
    const Var most = node_.has_input(0) ? cast(node_.scalar(0), DType::i64) : Var();
    const Habits habits = try_a_step(first);
    Vars last;
    Var steps;
    if (habits.never_stops && most.has_value()) {
      // The upper bound keeps the sum from wrapping.
      const Var wanted = pick(first[goes_on], clip(most, 0, to_the_end / 2), entry(0));
      first[steps_so_far] += wanted;
      steps = count_.guarded(wanted, first[steps_so_far]);
      if (!habits.stacks) last = iterate([&](const Vars& state) { return std::get<0>(step(state)); }, first, steps);
    } else {
      if (habits.stacks && habits.draws) node_.refuse("that draws random numbers, stacks values and may stop early");
      last = until_it_stops(first, most);
      steps = last[step_number];
    }
    // The length of a stack has to be known beforehand, so a loop that may stop early runs again to fill it.
    Vars stacks;
    if (habits.stacks) {
      const auto [end, stacked] =
          scan([&](const Vars& state, const Var&) { return step(state); }, first, positions(node_, steps));
      if (last.empty()) last = end;
      stacks = stacked;
    }
    count_.finish(last[steps_so_far]);
    return outputs_from(last, stacks);
  }

 private:
  // The state has these, and then the carried tensors.
  enum Slot : std::uint8_t { step_number, goes_on, steps_so_far, first_tensor };

  struct Habits {
    bool never_stops;
    bool stacks;
    bool draws;
  };

  static Var always() { return full({}, true, DType::boolean); }

  Habits try_a_step(const Vars& first) {
    detail::Recording discarded(detail::Recording::Scope::body);
    Vars state;
    for (const Var& value : first) state.push_back(discarded.placeholder({value.dtype(), value.shape()}));
    const auto [next, stacked] = step(state);
    const auto is_assigned = [](const detail::CellRecord& cell) { return cell.assigned != detail::no_value; };
    return {number_in(next[goes_on]) == 1, !stacked.empty(), std::ranges::any_of(discarded.data().cells, is_assigned)};
  }

  Vars until_it_stops(const Vars& first, const Var& most) {
    const auto holds = [&](const Vars& state) {
      return most.has_value() ? logical_and(state[goes_on], less(state[step_number], most)) : state[goes_on];
    };
    const auto counted_step = [&](Vars state) {
      state[steps_so_far] += 1;
      state[step_number] = count_.guarded(state[step_number], state[steps_so_far]);
      return std::get<0>(step(state));
    };
    return while_loop(holds, counted_step, first);
  }

  // Gives the next state, and what is to be stacked.
  std::tuple<Vars, Vars> step(Vars state) {
    std::vector<Value> arguments{{state[step_number]}, {always(), always().value()}};
    auto tensor = state.begin() + first_tensor;
    for (const Value& value : carried_)
      arguments.push_back(value.sequence ? value_of_sequence({{}, &value})
                                         : Value{.var = *tensor++, .narrow = value.narrow});
    results_ = count_.record(body_, std::move(arguments), state[steps_so_far]);

    state[step_number] += 1;
    state[goes_on] = as_scalar(results_[0].is_constant() ? Var(results_[0].known) : tensor_in(results_[0]));
    Vars stacked;
    tensor = state.begin() + first_tensor;
    for (std::size_t i = 0; i + 1 < results_.size(); ++i) {
      const Value& result = results_[i + 1];
      if (i >= carried_.size()) {
        stacked.push_back(tensor_in(result));
      } else if (!carried_[i].sequence) {
        *tensor = next_state(node_, *tensor, result);
        ++tensor;
      } else if (!result.sequence || result.sequence->head != &carried_[i]) {
        node_.refuse("that does more to a carried sequence than add to its end");
      } else if (!result.sequence->runs.empty()) {
        stacked.push_back(as_one_run(node_, *result.sequence));
      }
    }
    return {state, stacked};
  }

  std::vector<Value> outputs_from(const Vars& last, const Vars& stacks) const {
    std::vector<Value> outputs;
    auto tensor = last.begin() + first_tensor;
    auto stack = stacks.begin();
    for (std::size_t i = 0; i + 1 < results_.size(); ++i) {
      const Value& result = results_[i + 1];
      if (!result.sequence) {
        outputs.push_back({.var = i < carried_.size() ? *tensor++ : *stack++, .narrow = result.narrow});
        continue;
      }
      Sequence longer = *carried_[i].sequence;
      if (!result.sequence->runs.empty()) longer.runs.push_back(flatten(*stack++, 0, 1));
      outputs.push_back(value_of_sequence(std::move(longer)));
    }
    return outputs;
  }

  const Node& node_;
  const Subgraph& body_;
  StepCount count_;
  std::vector<Value> carried_;
  std::vector<Value> results_;  // Of the body's latest recording. Only their kinds are read after it.
};

// The setting of each of `count` scanned values, which is 0 unless the node lists them.
Dims settings_of(const Node& node, std::string_view name, std::int64_t count) {
  Dims settings = node.integers(name, Dims(static_cast<int>(count), 0));
  require_length(settings.size(), count, name);
  if (std::ranges::any_of(settings, [](std::int64_t number) { return number < -max_rank || number > max_rank; }))
    fail("{} is out of range", name);
  return settings;
}

std::vector<Value> scanned(const Node& node) {
  if (node.opset() < 9) node.refuse("of opset 8");
  const Subgraph& body = node.graph("body");
  const std::int64_t sequences = node.integer("num_scan_inputs");
  if (sequences < 1 || sequences > node.input_count())
    fail("num_scan_inputs is {}, and it has {} inputs", sequences, node.input_count());
  const int states = node.input_count() - static_cast<int>(sequences);
  if (std::ssize(body.outputs) < states) fail("its body has {} outputs for {} states", body.outputs.size(), states);

  const Dims input_axes = settings_of(node, "scan_input_axes", sequences);
  const Dims input_directions = settings_of(node, "scan_input_directions", sequences);
  Vars xs(1);
  for (int i = 0; i < sequences; ++i) {
    const Var x = moved_axis(node[states + i], static_cast<int>(input_axes[i]), 0);
    xs.push_back(input_directions[i] != 0 ? flip(x, 0) : x);
  }
  const StepCount count(node);
  Vars first = node.inputs();
  first.resize(states);
  first.push_back(count.start() + extent(xs[1], 0));
  // The body does not read this sequence. It is there so that the limit is checked before the first step.
  xs[0] = positions(node, count.guarded(extent(xs[1], 0), first.back()));

  std::vector<Value> results;
  const auto step = [&](Vars state, const Vars& rows) {
    std::vector<Value> arguments(node.input_count());
    for (int i = 0; i < node.input_count(); ++i)
      arguments[i] = {.var = i < states ? state[i] : rows[i - states + 1], .narrow = node.value(i).narrow};
    results = count.record(body, std::move(arguments), state.back());
    Vars stacked;
    for (int i = 0; i < states; ++i) state[i] = next_state(node, state[i], results[i]);
    for (std::size_t i = states; i < results.size(); ++i) stacked.push_back(tensor_in(results[i]));
    return std::tuple{state, stacked};
  };
  const auto [last, stacks] = scan(step, first, xs);
  count.finish(last.back());

  const Dims output_axes = settings_of(node, "scan_output_axes", std::ssize(stacks));
  const Dims output_directions = settings_of(node, "scan_output_directions", std::ssize(stacks));
  Vars made(last.begin(), last.end() - 1);
  for (int i = 0; i < std::ssize(stacks); ++i)
    made.push_back(
        moved_axis(output_directions[i] != 0 ? flip(stacks[i], 0) : stacks[i], 0, static_cast<int>(output_axes[i])));
  for (std::size_t i = 0; i < made.size(); ++i) results[i] = {.var = made[i], .narrow = results[i].narrow};
  return results;
}

// The roles go on past a node's inputs to the outputs of its bodies. See `with_subgraphs_spliced`.
constexpr Converter control_converters[] = {
    {"If", branched, {setting, term, more}, "else_branch then_branch"},
    {"Loop", [](const Node& node) { return LoopNode(node).record(); }, {setting, setting, term, more}, "body"},
    {"Scan",
     scanned,
     {term, more},
     "body num_scan_inputs scan_input_axes scan_input_directions=0|1 scan_output_axes scan_output_directions=0|1"},
};

}  // namespace

Family onnx_control() { return control_converters; }

}  // namespace lacuna::interop::importing
