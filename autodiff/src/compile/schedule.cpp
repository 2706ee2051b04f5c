#include "autodiff/src/compile/schedule.hpp"

#include <algorithm>
#include <list>
#include <unordered_set>

#include "autodiff/src/compile/sweeps.hpp"
#include "autodiff/src/ops/reducing.hpp"

namespace lacuna::detail {
namespace {

void require_static_shape(const Instruction& instruction) {
  constexpr std::string_view way_out = "so it cannot be planned; run it eagerly or in a Graph";
  const Op& op = *instruction.op;
  if (has(op.traits, Traits::shape_depends_on_data))
    fail("compile: the shape of {} depends on data, {}", op.name, way_out);
  if (!instruction.late.empty()) {
    fail("compile: the attribute \"{}\" of {} depends on data, {}",
         instruction.attributes.fields()[instruction.late[0].slot].name, op.name, way_out);
  }
}

// Element-wise ops wait in a group of their shape until something outside it needs one of their results. No waiting
// group needs another, so each can be emitted whenever it is asked for.
class Scheduler {
 public:
  explicit Scheduler(const GraphData& graph) : graph_(graph), waiting_in_(graph.values.size(), nullptr) {
    for (ValueId value = 0; value < std::ssize(graph.values); ++value) {
      const ValueRecord& record = graph.values[value];
      schedule_.placements.push_back({value, record.source == Source::constant
                                                 ? graph.constants[record.index].view().layout()
                                                 : Layout(record.spec.shape)});
    }
  }

  void add(int position) {
    const Instruction& instruction = graph_.instructions[position];
    require_static_shape(instruction);
    if (place_as_view(instruction)) return;
    if (instruction.op->function) return join(position, shape_of(instruction.first_result));
    if (closes_a_group(instruction)) return join(position, shape_of(instruction.inputs[0]));
    for (const ValueId input : instruction.inputs) emit(group_of(input));
    // An op with an effect keeps its place among the errors that earlier ones may throw.
    if (has(instruction.op->traits, Traits::has_effect)) emit_all();
    schedule_.stages.push_back(lone_stage(position));
  }

  Schedule finish() {
    emit_all();
    form_sweeps(graph_, schedule_);
    return std::move(schedule_);
  }

 private:
  struct Group {
    Shape shape;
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
    const ShapeOnlyCall call(graph_, instruction, &source.layout);
    std::optional<Layout> layout = instruction.op->view(call.get());
    if (layout) schedule_.placements[instruction.first_result] = {source.root, std::move(*layout)};
    return layout.has_value();
  }

  bool closes_a_group(const Instruction& instruction) const {
    const Spec& result = graph_.values[instruction.first_result].spec;
    return (instruction.op == &sum_op || instruction.op == &mean_op || instruction.op == &sum_to_op) &&
           result.shape.size() == 1 && is_floating(result.dtype) &&
           is_tile_of(instruction.inputs[0], shape_of(instruction.inputs[0]));
  }

  void join(int position, const Shape& shape) {
    const Instruction& instruction = graph_.instructions[position];
    for (const ValueId input : instruction.inputs) {
      if (!is_tile_of(input, shape)) emit(group_of(input));
    }
    auto group = std::ranges::find(groups_, shape, &Group::shape);
    if (group == groups_.end()) {
      if (groups_.size() == most_groups) emit(&groups_.front());
      group = groups_.insert(groups_.end(), {shape});
    }
    group->instructions.push_back(position);
    waiting_in_[instruction.first_result] = &*group;
  }

  Stage lone_stage(int position) const {
    const Instruction& instruction = graph_.instructions[position];
    const Op& op = *instruction.op;
    const unsigned row_inputs = op.row_inputs != nullptr ? op.row_inputs(ShapeOnlyCall(graph_, instruction).get()) : 0;
    Stage stage{.instructions = {position}, .by_rows = row_inputs != 0};
    for (const ValueId input : instruction.inputs) {
      stage.inputs.push_back({input, stage.by_rows && (row_inputs >> stage.inputs.size() & 1) != 0});
    }
    return stage;
  }

  Stage fused_stage(const Group& group) const {
    Stage stage{.instructions = group.instructions, .fused = true, .by_rows = group.shape.rank() > 0};
    std::unordered_set<ValueId> known;
    for (const int position : group.instructions) {
      const Instruction& instruction = graph_.instructions[position];
      for (const ValueId input : instruction.inputs) {
        if (known.insert(input).second) stage.inputs.push_back({input, spans_rows(shape_of(input), group.shape)});
      }
      known.insert(instruction.first_result);
      stage.by_rows = stage.by_rows && instruction.op->function;
    }
    return stage;
  }

  void emit(Group* group) {
    if (group == nullptr) return;
    for (const int position : group->instructions) waiting_in_[graph_.instructions[position].first_result] = nullptr;
    schedule_.stages.push_back(fused_stage(*group));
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

Schedule make_schedule(const GraphData& graph, std::span<const int> live) {
  Scheduler scheduler(graph);
  for (const int position : live) scheduler.add(position);
  return scheduler.finish();
}

}  // namespace lacuna::detail
