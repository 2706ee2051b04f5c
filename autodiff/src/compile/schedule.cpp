#include "autodiff/src/compile/schedule.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <unordered_set>

#include "autodiff/src/compile/blocking.hpp"
#include "autodiff/src/compile/weight_layouts.hpp"
#include "autodiff/src/ops/control/control.hpp"
#include "autodiff/src/ops/reducing.hpp"

namespace lacuna::detail {
namespace {

constexpr std::int64_t largest_small_value = 64;

bool is_fixed_value(const ValueRecord& record) { return record.spec.shape.is_fixed(); }

bool is_small_value(const ValueRecord& record) {
  const Shape& shape = record.spec.shape;
  return shape.is_fixed() && shape.size() > 0 && shape.size() <= largest_small_value;
}

// Whether a flat program's 32-bit offsets reach every element of a small view.
bool lies_close(const Layout& layout) {
  return std::ranges::all_of(layout.strides(), [](std::int64_t stride) { return std::abs(stride) < (1 << 21); });
}

bool has_static_shape(const Instruction& instruction) {
  return !has(instruction.op->traits, Traits::shape_depends_on_data) && instruction.dynamic.empty();
}

// Small ops wait in one group, and element-wise ops in a group of their shape, until something outside it needs one of
// their results. The small ops may need other waiting groups, such as for their sums, but no other group does. So each
// can be emitted whenever it is asked for.
class Scheduler {
 public:
  explicit Scheduler(const GraphData& graph) : graph_(graph), waiting_in_(graph.values.size(), nullptr) {
    std::map<std::vector<std::int64_t>, const Layout*> row_major;
    schedule_.placements.reserve(graph.values.size());
    for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
      const ValueRecord& record = graph.values[value];
      const Dims& extents = record.spec.shape.dims();
      const Layout*& shared = row_major[{extents.begin(), extents.end()}];
      if (shared == nullptr) shared = &schedule_.layouts.emplace_back(record.spec.shape);
      const bool is_constant = record.source == Source::constant;
      schedule_.placements.push_back({value, is_constant ? &graph.constants[record.index].view().layout() : shared});
    }
    schedule_.cells_by_columns = cells_read_by_columns(graph);
    for (const int cell : schedule_.cells_by_columns) {
      const ValueId weight = graph.cells[cell].initial;
      const Shape& shape = shape_of(weight);
      schedule_.placements[weight].layout = &schedule_.layouts.emplace_back(shape, Dims{1, shape[0]}, 0);
    }
  }

  void add(int position) {
    const Instruction& instruction = graph_.instructions[position];
    if (place_as_view(instruction)) return;
    const bool has_effect = detail::has_effect(*instruction.op, instruction.attributes);
    if (!has_effect && !has(instruction.op->traits, Traits::may_rewrite) && is_small(graph_, instruction) &&
        std::ranges::all_of(instruction.inputs,
                            [&](ValueId input) { return lies_close(*schedule_.placements[input].layout); })) {
      return join(position, std::nullopt);
    }
    if (instruction.op->function) return join(position, shape_of(instruction.first_result));
    if (closes_a_group(instruction)) return join(position, shape_of(instruction.inputs[0]));
    for (const ValueId input : instruction.inputs) emit(group_of(input));
    // An op with an effect keeps its place among the errors that earlier ones may throw.
    if (has_effect) emit_all();
    schedule_.stages.push_back(lone_stage(position));
  }

  Schedule finish() {
    emit_all();
    form_blocked_loops(graph_, schedule_);
    return std::move(schedule_);
  }

 private:
  struct Group {
    std::optional<Shape> shape;  // None for that of the small ops.
    std::vector<int> instructions = {};
  };
  // More waiting groups than this would make finding one slow, and would hold their inputs for long.
  static constexpr std::size_t most_groups = 16;

  const Shape& shape_of(ValueId value) const { return graph_.values[value].spec.shape; }
  Group* group_of(ValueId value) const { return waiting_in_[schedule_.placements[value].root]; }

  // Whether a group has the value tile by tile, which a view of it or a sum over it is not.
  bool is_tile_of(ValueId value, const Shape& shape) const {
    const Group* group = waiting_in_[value];
    return group != nullptr && group->shape == shape && graph_.instructions[graph_.values[value].index].op->function;
  }

  bool place_as_view(const Instruction& instruction) {
    if (instruction.op->view == nullptr) return false;
    const Placement& source = schedule_.placements[instruction.inputs[0]];
    const ShapeOnlyCall call(graph_, instruction, source.layout);
    std::optional<Layout> layout = instruction.op->view(call.get());
    if (layout)
      schedule_.placements[instruction.first_result] = {source.root,
                                                        &schedule_.layouts.emplace_back(std::move(*layout))};
    return layout.has_value();
  }

  bool closes_a_group(const Instruction& instruction) const {
    const Spec& result = graph_.values[instruction.first_result].spec;
    return (instruction.op == &sum_op || instruction.op == &mean_op || instruction.op == &sum_to_op) &&
           result.shape.size() == 1 && is_floating(result.dtype) &&
           is_tile_of(instruction.inputs[0], shape_of(instruction.inputs[0]));
  }

  void join(int position, const std::optional<Shape>& shape) {
    const Instruction& instruction = graph_.instructions[position];
    for (const ValueId input : instruction.inputs) {
      if (shape && !is_tile_of(input, *shape)) emit(group_of(input));
    }
    auto group = std::ranges::find(groups_, shape, &Group::shape);
    if (group == groups_.end()) {
      if (groups_.size() == most_groups) emit(&groups_.front());
      group = groups_.insert(groups_.end(), {shape});
    }
    group->instructions.push_back(position);
    std::fill_n(&waiting_in_[instruction.first_result], instruction.result_count, &*group);
  }

  Stage lone_stage(int position) const {
    const Instruction& instruction = graph_.instructions[position];
    const Op& op = *instruction.op;
    const unsigned row_inputs = op.row_inputs != nullptr ? op.row_inputs(ShapeOnlyCall(graph_, instruction).get()) : 0;
    const Traits effect = has_effect(op, instruction.attributes) ? Traits::has_effect : Traits::none;
    Stage stage{.instructions = {position}, .traits = op.traits | effect, .by_rows = row_inputs != 0};
    for (const ValueId input : instruction.inputs) {
      stage.inputs.push_back({input, stage.by_rows && (row_inputs >> stage.inputs.size() & 1) != 0});
    }
    return stage;
  }

  Stage fused_stage(const Group& group) const {
    Stage stage{.instructions = group.instructions, .kind = Stage::Kind::fused, .by_rows = group.shape->rank() > 0};
    std::unordered_set<ValueId> known;
    for (const int position : group.instructions) {
      const Instruction& instruction = graph_.instructions[position];
      for (const ValueId input : instruction.inputs) {
        if (known.insert(input).second) stage.inputs.push_back({input, spans_rows(shape_of(input), *group.shape)});
      }
      known.insert(instruction.first_result);
      stage.by_rows = stage.by_rows && instruction.op->function;
    }
    return stage;
  }

  // Constants are part of the program.
  Stage flat_stage(const Group& group) const {
    const Instruction& first = graph_.instructions[group.instructions[0]];
    if (group.instructions.size() == 1 && !first.op->function) return lone_stage(group.instructions[0]);
    Stage stage{.instructions = group.instructions, .kind = Stage::Kind::flat};
    std::unordered_set<ValueId> known;
    for (const int position : group.instructions) {
      for (const ValueId input : graph_.instructions[position].inputs) {
        const bool is_constant = graph_.values[schedule_.placements[input].root].source == Source::constant;
        if (!is_constant && group_of(input) != &group && known.insert(input).second)
          stage.inputs.push_back({input, false});
      }
    }
    return stage;
  }

  void emit(Group* group) {
    if (group == nullptr) return;
    for (std::size_t i = 0; !group->shape && i < group->instructions.size(); ++i) {
      for (const ValueId input : graph_.instructions[group->instructions[i]].inputs) {
        if (group_of(input) != group) emit(group_of(input));
      }
    }
    schedule_.stages.push_back(group->shape ? fused_stage(*group) : flat_stage(*group));
    for (const int position : group->instructions) {
      const Instruction& instruction = graph_.instructions[position];
      std::fill_n(&waiting_in_[instruction.first_result], instruction.result_count, nullptr);
    }
    groups_.remove_if([group](const Group& other) { return &other == group; });
  }

  void emit_all() {
    while (!groups_.empty()) emit(&groups_.front());
  }

  const GraphData& graph_;
  Schedule schedule_;
  std::list<Group> groups_;
  std::vector<Group*> waiting_in_;  // By value.
};

}  // namespace

bool is_static(const GraphData& graph) {
  const auto is_plannable = [](const Instruction& instruction) {
    const auto bodies = bodies_of(instruction.attributes);
    return has_static_shape(instruction) &&
           (instruction.op == &recompute_op ||
            std::ranges::all_of(bodies, [](const GraphData* body) { return is_static(*body); }));
  };
  return std::ranges::all_of(graph.values, is_fixed_value) && std::ranges::all_of(graph.instructions, is_plannable);
}

void require_static(const GraphData& graph) {
  constexpr std::string_view way_out = "so it cannot be planned; run it eagerly or in a Graph";
  for (const Instruction& instruction : graph.instructions) {
    const Op& op = *instruction.op;
    if (!instruction.dynamic.empty()) {
      fail("compile: the attribute \"{}\" of {} depends on data, {}",
           instruction.attributes.fields()[instruction.dynamic[0].slot].name, op.name, way_out);
    }
    const auto results = std::span(graph.values).subspan(instruction.first_result, instruction.result_count);
    if (!has_static_shape(instruction) || !std::ranges::all_of(results, is_fixed_value)) {
      fail("compile: the shape of {} depends on data, {}", op.name, way_out);
    }
  }
}

bool is_small(const GraphData& graph, const Instruction& instruction) {
  const auto results = std::span(graph.values).subspan(instruction.first_result, instruction.result_count);
  return has_static_shape(instruction) && std::ranges::all_of(results, is_small_value) &&
         std::ranges::all_of(instruction.inputs, [&](ValueId input) { return is_small_value(graph.values[input]); }) &&
         std::ranges::all_of(bodies_of(instruction.attributes), [](const GraphData* body) { return is_small(*body); });
}

bool is_small(const GraphData& graph) {
  return std::ranges::all_of(graph.values, is_small_value) &&
         std::ranges::all_of(graph.instructions,
                             [&](const Instruction& instruction) { return is_small(graph, instruction); });
}

Schedule make_schedule(const GraphData& graph) {
  require_static(graph);
  Scheduler scheduler(graph);
  for (int position = 0; position < std::ssize(graph.instructions); ++position) scheduler.add(position);
  return scheduler.finish();
}

}  // namespace lacuna::detail
