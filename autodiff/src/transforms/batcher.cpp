#include "autodiff/src/transforms/batcher.hpp"

#include <algorithm>

#include "autodiff/src/ops/control/bodies.hpp"
#include "autodiff/src/ops/control/nesting.hpp"
#include "autodiff/src/ops/random.hpp"
#include "lacuna/autodiff/shapes.hpp"

namespace lacuna::detail {
namespace {

// The last resort: a scan, which calls `function` on one row at a time.
VarList row_by_row(const RowValues& given, const ListFunction& function) {
  ScanInputs loop;
  for (int i = 0; i < given.values.size(); ++i) {
    if (given.varies[i]) loop.sequences.push_back(given.values[i]);
  }
  return apply_scan(loop, [&](std::span<const Var> row) {
    VarList arguments = given.values;
    for (int i = 0, next = 0; i < arguments.size(); ++i) {
      if (given.varies[i]) arguments[i] = row[next++];
    }
    return function(arguments);
  });
}

VarList by_broadcasting(BatchedCall& call) {
  int rank = 0;
  for (int i = 0; i < call.inputs.size(); ++i) rank = std::max(rank, call.rank(i));
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.varies[i]) call.inputs[i] = call.lined_up(i, rank);
  }
  return call.apply_with(call.attributes);
}

VarList by_axis_numbers(BatchedCall& call) {
  const int rank = call.rank(0);
  for (int i = 0; i < call.inputs.size(); ++i) call.inputs[i] = call.for_each_row(i, rank);
  return call.apply_with(call.attributes.changed([](const Fields& fields) {
    constexpr std::array<std::string_view, 5> names{"axis", "axes", "first", "last", "second"};
    for (const Field& field : fields) {
      if (std::ranges::find(names, field.name) == names.end()) continue;
      if (Integers* const* list = std::get_if<Integers*>(&field.member)) **list = behind_rows(**list);
      if (std::int64_t* const* axis = std::get_if<std::int64_t*>(&field.member)) **axis = behind_rows(**axis);
    }
  }));
}

// How many axes an input has behind its dots, or nothing if it has no dots.
std::optional<int> core_rank(std::string_view signature, int input) {
  for (; input > 0 && signature.find('(', 1) != std::string_view::npos; --input)
    signature.remove_prefix(signature.find('(', 1));
  if (!signature.starts_with("(...")) return std::nullopt;
  return static_cast<int>(std::ranges::count(signature.substr(0, signature.find(')')), ','));
}

VarList by_signature(BatchedCall& call) {
  int leading = 0;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const std::optional<int> core = core_rank(call.op.signature, i);
    if (!core && call.varies[i]) return {};
    if (core) leading = std::max(leading, call.rank(i) - *core);
  }
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (const auto core = core_rank(call.op.signature, i)) call.inputs[i] = call.for_each_row(i, leading + *core);
  }
  return call.apply_with(call.attributes);
}

VarList by_composition(const BatchedCall& call) {
  Specs specs;
  for (int i = 0; i < call.inputs.size(); ++i)
    specs.push_back(spec_of(call.varies[i] ? example_row(call.inputs[i]) : call.inputs[i]));
  const Closure form = close_over(Recording::Scope::body, specs, [&](std::span<const Var> inputs) {
    return call.op.composed(inputs, call.attributes);
  });
  RowValues arguments{joined_lists(call.inputs, form.captures), call.varies};
  arguments.varies.resize(arguments.values.size());
  return replay_for_rows(form.body, arguments, call.rows, form.body.results,
                         Flags(static_cast<int>(form.body.results.size()), true));
}

// Nothing, if the op has no way to take all rows at once.
VarList all_at_once(BatchedCall& call, const Instruction& instruction) {
  const Op& op = call.op;
  if (op.reissue != nullptr) {
    const BodyVariation variation(instruction, call.varies);
    return variation.is_ragged ? VarList() : batched_bodies(call, variation);
  }
  if (op.function) return by_broadcasting(call);
  if (has(op.traits, Traits::numbers_axes)) return by_axis_numbers(call);
  VarList results = op.batched != nullptr ? op.batched(call) : VarList();
  if (results.empty() && !op.signature.empty()) results = by_signature(call);
  return results.empty() && op.composed != nullptr ? by_composition(call) : results;
}

class Batcher final : public Replay {
 public:
  Batcher(const GraphData& graph, std::vector<ValueId> roots, const Variation& variation, Var rows,
          std::span<const Var> cells)
      : Replay(graph, std::move(roots), cells), variation_(variation), rows_(std::move(rows)) {}

 private:
  VarList emit(Step& step) override {
    const Flags varies = variation_.of(step.instruction.inputs);
    if (has(step.op().traits, Traits::reads_shapes_only) && varies[0]) {
      step.inputs[0] = like_a_row(step.inputs[0]);
    } else if (std::ranges::find(varies, true) != varies.end()) {
      const TrackingScope tracking(is_tracking() && step.instruction.tracking);
      return batched({step.op(), step.attributes, std::move(step.inputs), varies, rows_}, step.instruction);
    }
    return Replay::emit(step);
  }

  VarList batched(BatchedCall call, const Instruction& instruction) const {
    VarList results = all_at_once(call, instruction);
    if (results.empty()) {
      results = row_by_row({call.inputs, call.varies}, [&](std::span<const Var> inputs) {
        return apply_all(call.op, Inputs(inputs), call.attributes);
      });
    }
    results.resize(instruction.result_count);
    for (int i = 0; i < results.size(); ++i) {
      Dims spare;
      const int rank = graph().values[instruction.first_result + i].spec.shape.rank();
      for (int axis = 1; axis < results[i].rank() - rank; ++axis) spare.push_back(axis);
      if (!spare.empty()) results[i] = squeeze(results[i], spare);
    }
    return results;
  }

  const Variation& variation_;
  Var rows_;
};

}  // namespace

VarList replay_for_rows(const GraphData& graph, const RowValues& arguments, const Var& rows,
                        std::span<const ValueId> wanted, const Flags& with_rows, const RowValues& cells) {
  const Variation variation(graph, arguments.varies, 0, cells.varies);
  const int count = static_cast<int>(wanted.size());
  std::vector<ValueId> roots(wanted.begin(), wanted.end());
  VarList results;
  if (variation.is_ragged) {
    RowValues all{joined_lists(arguments.values, cells.values), arguments.varies};
    all.varies.append(cells.varies);
    results = row_by_row(all, [&](std::span<const Var> row) {
      const std::size_t placeholders = arguments.values.size();
      return replay(graph, VarList(row.first(placeholders)), wanted, Effects::keep, row.subspan(placeholders));
    });
  } else {
    results = Batcher(graph, graph.with_effects(std::move(roots)), variation, rows, cells.values).run(arguments.values);
  }
  results.resize(count);
  for (int i = 0; i < count; ++i) {
    const bool has_rows = variation.is_ragged || variation.varies[wanted[i]];
    if (has_rows != with_rows[i]) results[i] = has_rows ? results[i](0) : repeated(results[i], rows);
  }
  return results;
}

VarList call_for_rows(const Trace& trace, std::span<const Var> arguments, const Var& rows) {
  const GraphData& graph = trace.graph();
  RowValues given{joined_lists(arguments, trace.captures()), Flags(static_cast<int>(arguments.size()), true)};
  given.varies.resize(given.values.size());
  RowValues cells{trace.cell_values(), {}};
  for (const CellRecord& record : graph.cells) {
    cells.varies.push_back(record.cell->kind == CellKind::generator && record.assigned != no_value);
  }

  const Variation variation(graph, given.varies, 0, cells.varies);
  std::vector<ValueId> wanted = graph.results;
  std::vector<State> assigned;
  for (int i = 0; i < cells.values.size(); ++i) {
    const CellRecord& record = graph.cells[i];
    if (cells.varies[i]) {
      cells.values[i] = split_generator(CellAccess::state(record.cell), rows);
    } else if (record.assigned != no_value) {
      if (variation.varies[record.assigned]) {
        fail("each row would assign a value of its own to \"{}\"; give that as a result, and assign outside",
             record.cell->name);
      }
      wanted.push_back(record.assigned);
      assigned.push_back(CellAccess::state(record.cell));
    }
  }
  Flags with_rows(trace.result_count(), true);
  with_rows.resize(static_cast<int>(wanted.size()));
  const TrackingScope tracking(needs_the_tape(trace));
  VarList results = replay_for_rows(graph, given, rows, wanted, with_rows, cells);
  for (std::size_t i = 0; i < assigned.size(); ++i) assigned[i].assign(results[trace.result_count() + i]);
  results.resize(trace.result_count());
  untrack_constants({&trace, 1}, results);
  return results;
}

}  // namespace lacuna::detail
