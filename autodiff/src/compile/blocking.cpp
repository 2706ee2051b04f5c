#include "autodiff/src/compile/blocking.hpp"

#include <algorithm>

namespace lacuna::detail {
namespace {

// A smaller value stays in the second-level cache anyway.
constexpr std::int64_t least_bytes = 256 << 10;
// The most that one value has in a block, so that several fit that cache.
constexpr std::int64_t most_block_bytes = 64 << 10;

// A stage that can go by rows waits until something needs it, and then runs in one blocked loop with the waiting stages
// that it needs itself.
class BlockedLoopFinder {
 public:
  BlockedLoopFinder(const GraphData& graph, Schedule& schedule)
      : graph_(graph),
        schedule_(schedule),
        stages_(std::exchange(schedule.stages, {})),
        waiting_(stages_.size(), false),
        makers_(graph.values.size(), none) {}

  void run() {
    for (int position = 0; position < std::ssize(stages_); ++position) add(position);
    emit_all();
  }

 private:
  static constexpr int none = -1;

  const Spec& spec_of(ValueId value) const { return graph_.values[value].spec; }
  const Instruction& first_of(const Stage& stage) const { return graph_.instructions[stage.instructions[0]]; }
  std::int64_t rows_of(const Stage& stage) const { return spec_of(first_of(stage).first_result).shape[0]; }
  std::int64_t bytes_of(ValueId value) const { return detail::bytes_of(spec_of(value)); }
  bool is_update(const Stage& stage) const { return has(stage.traits, Traits::updates_first_input); }

  int waiting_maker(ValueId value) const {
    const int maker = makers_[schedule_.placements[value].root];
    return maker != none && waiting_[maker] ? maker : none;
  }

  // The size of the largest value that the stage goes through. An update touches only a part of its target.
  std::int64_t largest_bytes(const Stage& stage) const {
    std::int64_t largest = is_update(stage) ? 0 : bytes_of(first_of(stage).first_result);
    for (std::size_t i = is_update(stage) ? 1 : 0; i < stage.inputs.size(); ++i) {
      if (stage.inputs[i].by_rows) largest = std::max(largest, bytes_of(stage.inputs[i].value));
    }
    return largest;
  }

  bool is_worth_cutting(const Stage& stage) const {
    // A kernel may copy a strided input, which it would then do for every block.
    const auto is_copied_whole = [&](const Stage::Input& input) {
      return stage.kind == Stage::Kind::lone && !input.by_rows &&
             !schedule_.placements[input.value].layout->is_contiguous();
    };
    return stage.by_rows && largest_bytes(stage) >= least_bytes && std::ranges::none_of(stage.inputs, is_copied_whole);
  }

  // Whether each row of the input lies in the same row of its root.
  bool keeps_rows(const Stage::Input& input) const {
    const auto& [root, layout] = schedule_.placements[input.value];
    const Shape& whole = spec_of(root).shape;
    return input.by_rows && layout->shape()[0] == whole[0] && layout->strides()[0] == whole.size() / whole[0];
  }

  // Updated in place, such a target could change under another stage of the blocked loop that reads all of it.
  bool updates_finished_result(const Stage& stage) const {
    if (!is_update(stage)) return false;
    const ValueId target = stage.inputs[0].value;
    return makers_[schedule_.placements[target].root] != none && waiting_maker(target) == none;
  }

  void add(int position) {
    const Stage& stage = stages_[position];
    const auto emit_inputs = [&](const auto& is_needed_whole) {
      for (const Stage::Input& input : stage.inputs) {
        if (waiting_maker(input.value) != none && is_needed_whole(input)) emit(waiting_maker(input.value));
      }
    };
    const bool is_cut = is_worth_cutting(stage);
    if (is_cut) emit_inputs([&](const Stage::Input& input) { return !keeps_rows(input); });
    waiting_[position] = is_cut && !updates_finished_result(stage);
    for (const int instruction : stage.instructions) {
      const Instruction& maker = graph_.instructions[instruction];
      std::fill_n(makers_.begin() + maker.first_result, maker.result_count, position);
    }
    if (waiting_[position]) return queue_.push_back(position);
    emit_inputs([](const Stage::Input&) { return true; });
    if (has(stage.traits, Traits::has_effect)) emit_all();
    schedule_.stages.push_back(std::move(stages_[position]));
  }

  void emit(int last) {
    std::vector<int> members{last};
    waiting_[last] = false;
    for (std::size_t i = 0; i < members.size(); ++i) {
      for (const Stage::Input& input : stages_[members[i]].inputs) {
        const int maker = waiting_maker(input.value);
        if (maker == none) continue;
        waiting_[maker] = false;
        members.push_back(maker);
      }
    }
    std::ranges::sort(members);
    const std::int64_t rows = rows_of(stages_[last]);
    const auto begin = static_cast<int>(schedule_.stages.size());
    std::int64_t row_bytes = 1;
    for (const int member : members) {
      row_bytes = std::max(row_bytes, largest_bytes(stages_[member]) / rows);
      schedule_.stages.push_back(std::move(stages_[member]));
    }
    if (members.size() == 1) return;
    schedule_.blocked_loops.push_back({begin, static_cast<int>(schedule_.stages.size()), rows,
                                       std::max<std::int64_t>(most_block_bytes / row_bytes, 1)});
  }

  // The latest first, since it takes the most others along.
  void emit_all() {
    for (; !queue_.empty(); queue_.pop_back()) {
      if (waiting_[queue_.back()]) emit(queue_.back());
    }
  }

  const GraphData& graph_;
  Schedule& schedule_;
  std::vector<Stage> stages_;
  std::vector<bool> waiting_;  // By stage.
  std::vector<int> makers_;    // By root, the stage that computes it.
  std::vector<int> queue_;     // The stages that have waited since all were last emitted.
};

}  // namespace

void form_blocked_loops(const GraphData& graph, Schedule& schedule) { BlockedLoopFinder(graph, schedule).run(); }

}  // namespace lacuna::detail
