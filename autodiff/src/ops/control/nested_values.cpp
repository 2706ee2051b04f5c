// The public loops and branches: from nested values and functions that touch cells, to the ops.
#include "autodiff/src/engine/origin.hpp"
#include "autodiff/src/engine/transaction.hpp"
#include "autodiff/src/ops/control/bodies.hpp"
#include "autodiff/src/ops/control/nesting.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/detail/control.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {
namespace {

bool have_same_names(const Nesting& a, const Nesting& b) {
  return std::ranges::equal(a.axis_names, b.axis_names,
                            [](const auto& x, const auto& y) { return x && y ? *x == *y : !x && !y; });
}

VarList values_of(const std::vector<State>& cells) {
  VarList values;
  for (const State& cell : cells) values.push_back(is_floating(cell.dtype()) ? detach(cell) : Var(cell));
  return values;
}

void assign_all(std::vector<State> cells, std::span<const Var> values) {
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i].assign(values[i]);
}

Var single_boolean(const Var& x, std::string_view role) {
  if (x.dtype() == DType::boolean && x.shape().is_fixed() && x.size() == 1)
    return x.rank() == 0 ? x : reshape(x, Dims{});
  fail("the {} must be one boolean, not {}; use a comparison, or any or all", role, describe(x));
}

VarList checked_next(const NestedValues& state, const NestedValues& next) {
  if (next.nesting.counts != state.nesting.counts) {
    fail("a state keeps its form, but a vector in it changes its length, or a Var gains or loses its value");
  }
  for (int i = 0; i < next.vars.size(); ++i) require_same_state(i, spec_of(state.vars[i]), spec_of(next.vars[i]));
  return VarList(next.vars);
}

// Runs a traced step in a loop op, with the cells that it assigns as further states. `apply_loop` gets the states and
// the step, and this gives the user's states and then the ys.
template <class ApplyLoop>
VarList carry_cells(const Trace& trace, std::span<const Var> first, const ApplyLoop& apply_loop) {
  const std::size_t states = first.size();
  const std::size_t cells = trace.assigned().size();
  const std::size_t ys = trace.result_count() - states;
  const VarList results =
      apply_loop(joined_lists(first, values_of(trace.assigned())), [&](std::span<const Var> parameters) {
        VarList values = trace(joined_lists(parameters.first(states), parameters.subspan(states + cells)),
                               parameters.subspan(states, cells));
        std::rotate(values.begin() + states, values.begin() + states + ys, values.end());
        return values;
      });
  const std::span<const Var> all(results);
  assign_all(trace.assigned(), all.subspan(states, cells));
  return joined_lists(all.first(states), all.subspan(states + cells, ys));
}

}  // namespace

std::pair<NestedValues, NestedValues> scan_nested(
    const std::function<std::pair<NestedValues, NestedValues>(NestedValues, NestedValues)>& step,
    const NestedValues& first, NestedValues xs, int axis, bool reverse) {
  VarList examples(first.vars);
  with_context("scan", [&] {
    if (xs.vars.empty()) fail("needs a sequence; for a number of steps, use iterate");
    for (Var& x : xs.vars) examples.push_back(example_row(x = with_axis_moved(x, resolve_axis(axis, x.rank()), 0)));
  });
  change_names(xs.nesting, [&](auto& names, int rank) { names.erase(names.begin() + resolve_axis(axis, rank)); });

  const std::size_t states = first.vars.size();
  Nesting y_nesting;
  const Trace trace(
      "scan", examples,
      [&](std::span<const Var> values) {
        const auto [next, y] =
            step(nested_as(first.nesting, values.first(states)), nested_as(xs.nesting, values.subspan(states)));
        y_nesting = y.nesting;
        for (const Var& value : y.vars) resolve_axis(axis, value.rank() + 1);
        return joined_lists(checked_next(first, next), y.vars);
      },
      first.vars.size());
  VarList results = carry_cells(trace, first.vars, [&](VarList carried, const ListFunction& body) {
    return apply_scan({std::move(carried), VarList(xs.vars), {}, reverse}, body);
  });

  const std::span<Var> ys = std::span(results).subspan(states);
  for (Var& y : ys) y = with_axis_moved(y, 0, resolve_axis(axis, y.rank()));
  change_names(y_nesting, [&](auto& names, int rank) { names.emplace(names.begin() + resolve_axis(axis, rank + 1)); });
  return {results_of(scan_op, trace, first.nesting, std::span(results).first(states)),
          results_of(scan_op, trace, y_nesting, ys)};
}

NestedValues iterate_nested(const NestedFunction& step, const NestedValues& first, const Integers& steps) {
  const Dims& known = numbers_in(steps);
  if (known.size() != 1 || (known[0] < 0 && known[0] != any_size)) {
    fail("iterate: the steps must be one number that is not negative, not {}", list_text(known));
  }
  const Trace trace(
      "iterate", first.vars,
      [&](std::span<const Var> state) { return checked_next(first, step(nested_as(first.nesting, state))); },
      first.vars.size());
  return results_of(scan_op, trace, first.nesting,
                    carry_cells(trace, first.vars, [&](VarList carried, const ListFunction& body) {
                      const auto loop = [&] { return apply_scan({carried, {}, steps}, body); };
                      // The saved states then have a length that a plan cannot know, so they stay inside a body.
                      return known[0] == any_size ? apply_recompute(loop) : loop();
                    }));
}

NestedValues while_nested(const std::function<Var(NestedValues)>& condition, const NestedFunction& step,
                          const NestedValues& first, std::optional<std::int64_t> max_steps) {
  const auto with_condition = [&](std::span<const Var> state) {
    const Var holds = single_boolean(condition(nested_as(first.nesting, state)), "condition");
    return joined_lists({&holds, 1}, state);
  };
  Transaction transaction;
  const VarList start = with_context("while_loop", [&] { return with_condition(first.vars); });
  const Trace trace(
      "while_loop", start,
      [&](std::span<const Var> values) {
        return with_condition(checked_next(first, step(nested_as(first.nesting, values.subspan(1)))));
      },
      start.size());
  const VarList results = carry_cells(trace, start, [&](const VarList& carried, const ListFunction& body) {
    return apply_while(carried, body, max_steps.value_or(While::unlimited));
  });
  NestedValues last = results_of(while_op, trace, first.nesting, std::span(results).subspan(1));
  transaction.commit();
  return last;
}

NestedValues cond_nested(const Var& predicate, const std::function<NestedValues()>& if_true,
                         const std::function<NestedValues()>& if_false) {
  const Var chosen = with_context("cond", [&] { return single_boolean(predicate, "predicate"); });
  if (!is_symbolic(chosen)) return chosen.item<bool>() ? if_true() : if_false();

  const auto trace_of = [](const std::function<NestedValues()>& branch, Nesting& nesting) {
    return Trace("cond", {}, [&](std::span<const Var>) {
      NestedValues results = branch();
      nesting = std::move(results.nesting);
      return VarList(results.vars);
    });
  };
  std::array<Nesting, 2> nestings;
  const std::array traces{trace_of(if_true, nestings[0]), trace_of(if_false, nestings[1])};
  if (nestings[0].counts != nestings[1].counts) {
    fail(
        "cond: both branches must give the same form, but a vector's length differs, or a Var has a value in one "
        "alone");
  }
  if (!have_same_names(nestings[0], nestings[1])) fail("cond: both branches must give the same names to their axes");

  // Each branch gives every cell that either assigns, which for its own is the new value.
  std::vector<State> cells;
  std::unordered_map<const Cell*, int> positions;
  const int count = traces[0].result_count();
  for (const Trace& trace : traces) {
    for (const State& cell : trace.assigned()) {
      if (positions.try_emplace(CellAccess::cell(cell).get(), count + cells.size()).second) cells.push_back(cell);
    }
  }
  const VarList unchanged = values_of(cells);
  const auto branch = [&](const Trace& trace) {
    const VarList own = trace({});
    VarList values = joined_lists(std::span(own).first(count), unchanged);
    const Var* next = own.begin() + count;
    for (const State& cell : trace.assigned()) values[positions.at(CellAccess::cell(cell).get())] = *next++;
    return values;
  };
  VarList results = apply_cond(
      chosen, [&] { return branch(traces[0]); }, [&] { return branch(traces[1]); });
  untrack_constants(traces, results);
  assign_all(cells, std::span(results).subspan(count));
  return results_of(cond_op, traces[traces[0].gives_losses() ? 0 : 1], nestings[0], std::span(results).first(count));
}

NestedValues recompute_nested(const NestedFunction& function, const NestedValues& arguments) {
  Nesting nesting;
  const Trace trace("recompute", arguments.vars, [&](std::span<const Var> values) {
    NestedValues results = function(nested_as(arguments.nesting, values));
    nesting = std::move(results.nesting);
    return VarList(results.vars);
  });
  VarList results = apply_recompute([&] { return trace(arguments.vars); });
  untrack_constants({&trace, 1}, results);
  assign_all(trace.assigned(), std::span(results).subspan(trace.result_count()));
  return results_of(recompute_op, trace, nesting, std::span(results).first(trace.result_count()));
}

}  // namespace lacuna::detail
