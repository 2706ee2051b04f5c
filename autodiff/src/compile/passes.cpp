#include "autodiff/src/compile/passes.hpp"

#include <cstdlib>
#include <map>
#include <unordered_set>

#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/engine/replay.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/ir/printer.hpp"
#include "autodiff/src/ir/verifier.hpp"
#include "autodiff/src/ops/elementwise.hpp"
#include "autodiff/src/ops/indexing/indexed_region.hpp"
#include "autodiff/src/ops/reducing.hpp"
#include "autodiff/src/ops/spatial/pooling.hpp"
#include "autodiff/src/ops/updates/table_rows.hpp"
#include "autodiff/src/ops/views.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "lacuna/core/memory.hpp"

namespace lacuna::detail {
namespace {

VarList results_of(const Instruction& instruction) {
  VarList results;
  for (int i = 0; i < instruction.result_count; ++i) {
    results.emplace_back(Recording::current().symbol_for(instruction.first_result + i));
  }
  return results;
}

// The position of the instruction that has been recorded for x, or -1.
int position_of_maker(const Var& x) {
  if (!is_symbolic(x)) return -1;
  Recording& recording = Recording::current();
  const ValueRecord& record = recording.data().values[recording.value_of(x)];
  return record.source == Source::result ? record.index : -1;
}

const Instruction& recorded_at(int position) { return Recording::current().data().instructions[position]; }

// The instruction that has been recorded for x, if it is of that op.
std::optional<Instruction> maker(const Var& x, const Op& op) {
  const int position = position_of_maker(x);
  return position >= 0 && recorded_at(position).op == &op ? std::optional(recorded_at(position)) : std::nullopt;
}

// Such as detach, or a reshape to the same shape. Dropping these lets the ops on both sides of one fuse.
bool changes_nothing(const GraphData& graph, const Instruction& instruction) {
  if (instruction.op->view == nullptr) return false;
  const Spec& input = graph.values[instruction.inputs[0]].spec;
  if (!input.shape.is_fixed() || graph.values[instruction.first_result].spec.shape != input.shape) return false;
  const ShapeOnlyCall call(graph, instruction);
  const std::optional<Layout> layout = instruction.op->view(call.get());
  return layout && layout->is_contiguous() && layout->offset() == 0;
}

// The hash and the equality of recorded instructions, by position.
struct SameWork {
  std::size_t operator()(int position) const {
    const Instruction& instruction = recorded_at(position);
    std::size_t hash = std::hash<const Op*>()(instruction.op) ^ instruction.attributes.hash();
    for (const ValueId input : instruction.inputs) hash = hash * 1'000'003 + static_cast<std::size_t>(input);
    return hash;
  }
  bool operator()(int first, int second) const {
    const Instruction& a = recorded_at(first);
    const Instruction& b = recorded_at(second);
    return a.op == b.op && a.inputs == b.inputs && a.attributes == b.attributes;
  }
};

// Gives one tensor for all short constants that are equal, such as a direction that two derivatives each took from a
// matrix, so that the work on them can merge too. A recording does so for scalars.
class ShortConstants {
 public:
  void unify(Var& x) {
    if (is_symbolic(x) || x.rank() == 0 || x.size() > longest) return;
    const Tensor packed = x.value().contiguous();
    std::string bytes(reinterpret_cast<const char*>(packed.view().bytes()), packed.size() * size_of(x.dtype()));
    x = known_.try_emplace({type_text(packed), std::move(bytes)}, x).first->second;
  }

 private:
  static constexpr std::int64_t longest = 64;
  std::map<std::pair<std::string, std::string>, Var> known_;
};

GraphData merge_repeats(const GraphData& graph) {
  ShortConstants constants;
  std::unordered_set<int, SameWork, SameWork> seen;
  return rewritten(graph, [&](Step& step) -> VarList {
    if (step.instruction.dynamic.empty() && changes_nothing(graph, step.instruction)) return {step.inputs[0]};
    for (Var& input : step.inputs) constants.unify(input);
    const bool may_merge =
        !has(step.op().traits, Traits::has_effect) && !step.attributes.has_dynamic() && !step.op().reissue;
    VarList results = reissue_step(step);
    const int position = may_merge ? position_of_maker(results[0]) : -1;
    if (position < 0) return results;
    const auto [first, is_new] = seen.insert(position);
    return is_new ? results : results_of(recorded_at(*first));
  });
}

// Back through a max pool and the relu before it, only the cells that won have a gradient, and they hold what the pool
// gave. So relu's rule can go first, on the smaller tensor, and the relu's own result need not be kept for it.
VarList gate_before_unpooling(Step& step) {
  Recording& recording = Recording::current();
  const std::optional<Instruction> unpool = maker(step.inputs[0], add_at_positions_op);
  if (!unpool || !unpool->dynamic.empty() || step.inputs[0].shape() != step.inputs[1].shape()) return apply_step(step);
  const Var positions = recording.symbol_for(unpool->inputs[1]);
  const std::optional<Instruction> pool = maker(positions, max_pool_op);
  if (!pool || pool->inputs[0] != recording.value_of(step.inputs[1])) return apply_step(step);

  const Var gated = apply(step.op(), {Var(recording.symbol_for(unpool->inputs[0])), results_of(*pool)[0]});
  return apply_all(add_at_positions_op, {gated, positions}, unpool->attributes);
}

// The norm of an outer product is the product of its factors' norms. Each sample's gradient of a weight is one, so
// clipping those costs as little as the layer's own width. `norm2` overflows only where the product would.
VarList factor_outer_norm(Step& step) {
  if (step.attributes.has_dynamic() || !is_floating(step.inputs[0].dtype())) return apply_step(step);
  Recording& recording = Recording::current();
  const std::optional<Instruction> squared = maker(step.inputs[0], elementwise_op(Function::square));
  const std::optional<Instruction> product =
      squared ? maker(recording.symbol_for(squared->inputs[0]), elementwise_op(Function::mul)) : std::nullopt;
  if (!product || !step.inputs[0].shape().is_fixed()) return apply_step(step);
  const Var a = recording.symbol_for(product->inputs[0]);
  const Var b = recording.symbol_for(product->inputs[1]);
  const auto& [axes, keep_dims] = step.attributes.as<Reduction>();
  bool is_outer = a.rank() == b.rank() && step.inputs[0].size() > 4 * (a.size() + b.size());
  for (const std::int64_t axis : numbers_in(axes))
    is_outer = is_outer && (a.shape()[axis] == 1 || b.shape()[axis] == 1);
  if (!is_outer) return apply_step(step);
  return {square(norm2(a, axes, {keep_dims}) * norm2(b, axes, {keep_dims}))};
}

// Exported norms and GELUs write their squares and cubes as powers, which cost fifty times as much.
VarList multiply_out(Step& step) {
  const Var& x = step.inputs[0];
  const Var& power = step.inputs[1];
  if (is_symbolic(power) || power.rank() > 0) return apply_step(step);
  if (power.item() == 1) return {x};
  if (power.item() == 2) return {square(x)};
  return power.item() == 3 ? VarList{x * square(x)} : apply_step(step);
}

Var before_broadcast(const Var& x) {
  const std::optional<Instruction> broadcast = maker(x, broadcast_op);
  return broadcast ? Var(Recording::current().symbol_for(broadcast->inputs[0])) : x;
}

// A choice between small values and a small addend, as the gradients of two sums give: add first, and choose once.
VarList add_before_choosing(const GraphData& graph, const std::vector<int>& uses, Step& step) {
  const Spec& sum = graph.values[step.instruction.first_result].spec;
  const auto stays_small = [&](const Var& a, const Var& b) {
    return a.shape().is_fixed() && b.shape().is_fixed() &&
           4 * broadcast_shapes(a.shape(), b.shape()).size() < sum.shape.size();
  };
  for (int side = 0; side < 2 && sum.shape.is_fixed(); ++side) {
    const std::optional<Instruction> choice = maker(step.inputs[side], elementwise_op(Function::where));
    if (!choice || uses[step.instruction.inputs[side]] != 1) continue;
    const auto operand = [&](int i) -> Var { return Recording::current().symbol_for(choice->inputs[i]); };
    const Var addend = before_broadcast(step.inputs[1 - side]);
    const Var if_true = before_broadcast(operand(1));
    const Var if_false = before_broadcast(operand(2));
    if (operand(0).shape() == sum.shape && stays_small(if_true, addend) && stays_small(if_false, addend))
      return {where(operand(0), if_true + addend, if_false + addend)};
  }
  return apply_step(step);
}

// A few rows that are added to a cell are added to copies of those rows. Putting these back cannot fail, so it needs no
// copy of the rest.
VarList add_rows_apart(const GraphData& graph, Step& step) {
  const ValueRecord& target = graph.values[step.instruction.inputs[0]];
  const auto& indexing = step.attributes.as<Indexing>();
  const Var& table = step.inputs[0];
  const Var& indices = step.inputs[1];
  if (target.source != Source::cell || graph.cells[target.index].assigned != step.instruction.first_result ||
      step.inputs.size() > 3 || indexing.batch_dims != 0 || resolve_axis(indexing.axis, table.rank()) != 0 ||
      !indices.shape().is_fixed() || !stays_sparse(indices.size(), table.shape()))
    return apply_step(step);
  const Var rows = listed_rows(indices, table.shape()[0]);
  const Var firsts = first_uses(rows);
  const Var sums = scatter_add(take(table, reshape(indices, {-1})), reshape(firsts, indices.shape()), step.inputs[2]);
  return {replace_rows(table, where(equal(firsts, arange(rows.size())), rows, -1), sums)};
}

GraphData simplify(const GraphData& graph) {
  const std::vector<int> uses = graph.count_uses(graph.with_effects(graph.outliving()));
  return rewritten(graph, [&](Step& step) {
    if (step.op().function == Function::relu_gradient && uses[step.instruction.inputs[0]] == 1)
      return gate_before_unpooling(step);
    if (step.op().function == Function::add) return add_before_choosing(graph, uses, step);
    if (step.op().function == Function::pow) return multiply_out(step);
    if (&step.op() == &scatter_add_op) return add_rows_apart(graph, step);
    return &step.op() == &sum_op ? factor_outer_norm(step) : apply_step(step);
  });
}

// A loop that loses a result may then need less from an earlier one.
GraphData drop_unused(const GraphData& graph) {
  GraphData smaller = rewritten(graph, reissue_step);
  for (std::size_t before = graph.values.size(); smaller.nesting > 0 && smaller.values.size() < before;) {
    before = smaller.values.size();
    smaller = rewritten(smaller, reissue_step);
  }
  return smaller;
}

constexpr std::size_t large_graph = 20'000;

struct NamedPass {
  std::string_view name;
  GraphData (*run)(const GraphData&);
};

// Constants were folded as they were recorded.
constexpr std::array passes{
    NamedPass{"merge_repeats", merge_repeats},
    NamedPass{"simplify", simplify},
    NamedPass{"drop_unused", drop_unused},
};

void inspect(const GraphData& graph, std::string_view after) {
  const char* setting = std::getenv("LACUNA_PASSES");
  if (setting == nullptr) return;
  if (std::string_view(setting) == "print")
    std::fputs(fmt::format("after {}:\n{}\n", after, to_text(graph)).c_str(), stderr);
  with_context([&] { return fmt::format("the graph is unsound after {}", after); }, [&] { verify(graph); });
}

}  // namespace

GraphData optimized(GraphData graph) {
  inspect(graph, "recording");
  for (const NamedPass& pass : passes) {
    graph = pass.run(graph);
    inspect(graph, pass.name);
    // The tape and the stand-ins of a large recording leave many small blocks in the pool, of sizes that no run needs.
    if (graph.values.size() > large_graph) release_cached_memory();
  }
  return graph;
}

}  // namespace lacuna::detail
