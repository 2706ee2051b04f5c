#include "autodiff/src/compile/storage.hpp"

#include <algorithm>
#include <limits>

#include "autodiff/src/compile/arena.hpp"

namespace lacuna::detail {
namespace {

constexpr int for_ever = std::numeric_limits<int>::max();
constexpr int never = -1;

// By root, the last stage that reads it.
std::vector<int> last_reads(const GraphData& graph, const Schedule& schedule, std::span<const ValueId> exported) {
  std::vector<int> last(graph.values.size(), never);
  for (int stage = 0; stage < std::ssize(schedule.stages); ++stage) {
    for (const int position : schedule.stages[stage].instructions) {
      for (const ValueId input : graph.instructions[position].inputs) last[schedule.placements[input].root] = stage;
    }
  }
  for (const ValueId value : exported) last[schedule.placements[value].root] = for_ever;
  return last;
}

// The root whose buffer an update can take over: all of it, in order, ours to write and needed by nothing else.
ValueId reusable_root(const GraphData& graph, const Schedule& schedule, const Stage& stage, int donated) {
  if (!has(stage.traits, Traits::updates_first_input)) return no_value;
  const Instruction& instruction = graph.instructions[stage.instructions[0]];
  const Placement& target = schedule.placements[instruction.inputs[0]];
  const ValueRecord& root = graph.values[target.root];
  const auto shares_root = [&](ValueId input) { return schedule.placements[input].root == target.root; };
  const bool is_ours = root.source == Source::result || (root.source == Source::placeholder && root.index < donated);
  const bool reusable = is_ours && target.layout->is_contiguous() &&
                        target.layout->shape().size() == root.spec.shape.size() &&
                        std::ranges::count_if(instruction.inputs, shares_root) == 1;
  return reusable ? target.root : no_value;
}

// Values that share one block of memory.
class Tenants {
 public:
  void add(Allocation& allocation, const Lifetime& lifetime) {
    allocations_.push_back(&allocation);
    lifetimes_.push_back(lifetime);
  }

  // Gives each its offset, and returns the size of the block.
  std::int64_t place() {
    const std::int64_t bytes = plan_arena(lifetimes_);
    for (std::size_t i = 0; i < allocations_.size(); ++i) allocations_[i]->offset = lifetimes_[i].offset;
    return bytes;
  }

 private:
  std::vector<Allocation*> allocations_;
  std::vector<Lifetime> lifetimes_;
};

void place(const GraphData& graph, const Schedule& schedule, std::span<const std::pair<ValueId, int>> owners,
           std::span<const int> last, Storage& storage) {
  std::vector<const BlockedLoop*> blocked_loop_at(schedule.stages.size());
  for (const BlockedLoop& blocked_loop : schedule.blocked_loops)
    std::fill_n(&blocked_loop_at[blocked_loop.begin], blocked_loop.end - blocked_loop.begin, &blocked_loop);
  Tenants arena;
  std::vector<Tenants> blocks(schedule.blocked_loops.size());
  for (const auto& [value, stage] : owners) {
    if (value == no_value) {
      arena.add(storage.scratch[stage], {schedule.stages[stage].scratch_bytes, stage, stage});
      continue;
    }
    Allocation& allocation = storage.allocations[value];
    const std::int64_t bytes = bytes_of(graph.values[value].spec);
    const BlockedLoop* made_in = blocked_loop_at[stage];
    if (last[value] == for_ever) {
      allocation.kind = Allocation::Kind::fresh;
    } else if (made_in != nullptr && last[value] < made_in->end) {
      allocation.kind = Allocation::Kind::block;
      blocks[made_in - schedule.blocked_loops.data()].add(
          allocation, {bytes / made_in->rows * made_in->block_rows, stage, last[value]});
    } else {
      // Every stage of a blocked loop runs from the blocked loop's start to its end.
      const BlockedLoop* read_in = blocked_loop_at[last[value]];
      allocation.kind = Allocation::Kind::arena;
      arena.add(allocation, {bytes, made_in != nullptr ? made_in->begin : stage,
                             read_in != nullptr ? read_in->end - 1 : last[value]});
    }
  }
  storage.arena_bytes = arena.place();
  for (Tenants& block : blocks) storage.block_bytes.push_back(block.place());
}

}  // namespace

Storage plan_storage(const GraphData& graph, const Schedule& schedule, std::span<const ValueId> exported, int donated) {
  std::vector<int> last = last_reads(graph, schedule, exported);
  Storage storage{std::vector<Allocation>(graph.values.size()), 0, {}, std::vector<Allocation>(schedule.stages.size())};
  std::vector<Allocation>& allocations = storage.allocations;
  for (ValueId value = 0; value < std::ssize(allocations); ++value) {
    if (graph.values[value].source != Source::result && last[value] != never)
      allocations[value] = {Allocation::Kind::given, value};
  }

  std::vector<std::pair<ValueId, int>> owners;  // With the stage that makes each. No value stands for its scratch.
  for (int stage = 0; stage < std::ssize(schedule.stages); ++stage) {
    const Stage& work = schedule.stages[stage];
    const ValueId reused = reusable_root(graph, schedule, work, donated);
    if (work.scratch_bytes > 0) owners.emplace_back(no_value, stage);
    for (const int position : work.instructions) {
      const Instruction& instruction = graph.instructions[position];
      for (ValueId value = instruction.first_result; value < instruction.first_result + instruction.result_count;
           ++value) {
        const bool stays_inside = work.kind == Stage::Kind::flat || instruction.op->function;
        if (stays_inside && last[value] <= stage) continue;
        last[value] = std::max(last[value], stage);
        const bool in_place = reused != no_value && last[reused] == stage;
        allocations[value].owner = in_place ? allocations[reused].owner : value;
        last[allocations[value].owner] = last[value];
        if (!in_place) owners.emplace_back(value, stage);
      }
    }
  }

  place(graph, schedule, owners, last, storage);
  for (Allocation& allocation : allocations) {
    if (allocation.owner != no_value) allocation = allocations[allocation.owner];
  }
  return storage;
}

}  // namespace lacuna::detail
