#include "autodiff/src/compile/rewrites.hpp"

#include <algorithm>

namespace lacuna::detail {

int move_rewrites_last(const GraphData& graph, Schedule& schedule, std::span<const ValueId> exported) {
  const auto may_rewrite = [](const Stage& stage) { return has(stage.traits, Traits::may_rewrite); };

  // By root.
  std::vector<int> reads(graph.values.size());
  std::vector<int> reads_by_rewrites(graph.values.size());
  for (const ValueId value : exported) ++reads[schedule.placements[value].root];
  for (const Stage& stage : schedule.stages) {
    for (const Stage::Input& input : stage.inputs) {
      ++reads[schedule.placements[input.value].root];
      if (may_rewrite(stage)) ++reads_by_rewrites[schedule.placements[input.value].root];
    }
  }

  const auto stays = [&](const Stage& stage) {
    const Instruction& instruction = graph.instructions[stage.instructions[0]];
    const auto is_contiguous = [&](ValueId input) { return schedule.placements[input].layout->is_contiguous(); };
    if (!may_rewrite(stage)) return true;
    if (!has(stage.traits, Traits::updates_first_input) && !std::ranges::all_of(instruction.inputs, is_contiguous))
      return true;
    for (int i = 0; i < instruction.result_count; ++i) {
      const ValueId old = instruction.inputs[i];
      const ValueId next = instruction.first_result + i;
      const ValueRecord& record = graph.values[old];
      if (record.source != Source::cell || graph.cells[record.index].assigned != next) return true;
      if (reads[next] != 1 || reads_by_rewrites[old] != 1) return true;
    }
    return false;
  };

  std::vector<int> staying_before{0};
  for (const Stage& stage : schedule.stages) staying_before.push_back(staying_before.back() + int{stays(stage)});
  for (BlockedLoop& blocked_loop : schedule.blocked_loops) {
    blocked_loop.begin = staying_before[blocked_loop.begin];
    blocked_loop.end = staying_before[blocked_loop.end];
  }
  std::vector<Stage>& stages = schedule.stages;
  return static_cast<int>(stages.end() - std::stable_partition(stages.begin(), stages.end(), stays));
}

}  // namespace lacuna::detail
