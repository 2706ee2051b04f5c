#include "autodiff/src/engine/pass.hpp"

#include <algorithm>

#include "autodiff/src/engine/context.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "core/src/shape_rules.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/elementwise.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "ops/src/reduce/running_sums.hpp"

namespace lacuna::detail {
namespace {

void differentiate_composition(Backward& rule) {
  const bool differentiable = thread_context.tracking;
  const TrackingScope tracking(true);
  VarList inputs;
  VarList targets;
  for (int i = 0; i < rule.input_count(); ++i) {
    inputs.push_back(rule.needs(i) ? fresh_alias(rule.input(i)) : rule.input(i));
    if (rule.needs(i)) targets.push_back(inputs.back());
  }
  VarList upstream;
  for (int i = 0; i < rule.output_count(); ++i) upstream.push_back(rule.upstream(i));
  const VarList outputs = rule.op().composed(inputs, rule.attributes());
  VarList gradients = pull_back(outputs, upstream, targets, {.differentiable = differentiable});

  const TrackingScope restored(differentiable);
  for (int i = 0, target = 0; i < rule.input_count(); ++i) {
    if (rule.needs(i) && gradients[target++].has_value()) rule.give(i, std::move(gradients[target - 1]));
  }
}

SparseGradient joined_lookups(const std::vector<SparseGradient>& lookups) {
  if (lookups.size() == 1) return lookups[0];
  std::vector<Var> rows;
  std::vector<Var> values;
  for (const SparseGradient& lookup : lookups) {
    rows.push_back(lookup.rows);
    values.push_back(lookup.values);
  }
  return {concat(rows), concat(values)};
}

[[noreturn]] void fail_as_freed(const Node& node) {
  fail(
      "backward: the graph was freed by an earlier pass through {}, whose result is {}{}; to go through it twice, give "
      "that pass {{.keep_graph = true}}",
      node.op->name, node.outputs[0].spec.dtype, node.outputs[0].spec.shape);
}

}  // namespace

int& Pass::bucket_of(const Node* node) {
  const auto mask = static_cast<std::uint64_t>(buckets_.size() - 1);
  // Multiplying by 2^64 over the golden ratio spreads evenly spaced numbers.
  std::uint64_t at = node->order * 0x9E3779B97F4A7C15 >> 32 & mask;
  while (buckets_[at] != none && entries_[buckets_[at]].node != node) at = (at + 1) & mask;
  return buckets_[at];
}

int Pass::discover(Node* node) {
  if (2 * entries_.size() >= buckets_.size()) {
    buckets_ = decltype(buckets_)(4 * buckets_.size(), none);
    for (int entry = 0; entry < entries_.size(); ++entry) bucket_of(entries_[entry].node) = entry;
  }
  int& bucket = bucket_of(node);
  if (bucket == none) {
    bucket = entries_.size();
    by_order_.emplace_back(node->order, bucket);
    entries_.push_back({node, totals_.size()});
    totals_.resize(totals_.size() + node->outputs.size());
  }
  return bucket;
}

Pass::Pass(std::span<const Var> outputs, std::span<const Var> targets)
    : buckets_(64, none), is_for_leaves_(targets.empty()) {
  // Nothing older than the oldest target can depend on one, so the search stops there.
  std::uint64_t oldest = targets.empty() ? 0 : ~std::uint64_t{0};
  for (const Var& output : outputs) {
    if (output.is_tracked()) discover(VarAccess::node(output).get());
  }
  for (const Var& target : targets) {
    if (target.is_tracked()) oldest = std::min(oldest, VarAccess::node(target)->order);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): discovering a node adds an entry.
  for (int entry = 0; entry < entries_.size(); ++entry) {
    const Node& node = *entries_[entry].node;
    entries_[entry].first_edge = edges_.size();
    entries_[entry].is_target = targets.empty() && node.is_leaf();
    for (const Node::Input& input : node.inputs) {
      Node* source = VarAccess::node(input.var).get();
      edges_.push_back(source != nullptr && source->order >= oldest ? discover(source) : none);
    }
  }
  for (const Var& target : targets) {
    const int entry = target.is_tracked() ? bucket_of(VarAccess::node(target).get()) : none;
    if (entry != none) entries_[entry].is_target = true;
  }

  std::ranges::sort(by_order_, std::greater{});
  for (int i = by_order_.size() - 1; i >= 0; --i) {
    Entry& entry = entries_[by_order_[i].second];
    for (int input = 0; input < entry.node->inputs.size(); ++input) {
      entry.runs = entry.runs || is_wanted(edges_[entry.first_edge + input]);
    }
    if (entry.runs && entry.node->freed.load(std::memory_order_relaxed)) fail_as_freed(*entry.node);
  }
}

// An observer must see each whole gradient, and so must a second pass.
bool Pass::takes_rows(int entry) const {
  return is_for_leaves_ && entry != none && entries_[entry].is_target && !thread_context.tracking &&
         thread_context.observer == nullptr;
}

void Pass::differentiate(const Entry& entry) {
  const Node& node = *entry.node;
  const std::span<Var> upstream(totals_.data() + entry.first_total, node.outputs.size());
  if (std::ranges::none_of(upstream, &Var::has_value)) return;
  SmallVector<Var*, 8> input_totals;
  for (int i = 0; i < node.inputs.size(); ++i) {
    const int source = edges_[entry.first_edge + i];
    input_totals.push_back(is_wanted(source) ? &total(source, node.inputs[i].var) : nullptr);
  }
  SparseGradient lookup;
  const int table = edges_[entry.first_edge];
  Backward rule(node, upstream, input_totals, takes_rows(table) ? &lookup : nullptr);
  try {
    (node.op->gradient != nullptr ? node.op->gradient : differentiate_composition)(rule);
  } catch (const Error&) {
    rethrow_about(fmt::format("the gradient of {}", node.op->name));
  }
  if (lookup.rows.has_value()) lookups_[table].push_back(std::move(lookup));
  if (!entry.is_target) std::ranges::fill(upstream, Var());
  for (int i = 0; i < node.inputs.size(); ++i) {
    if (input_totals[i] == nullptr) continue;
    count_term(entries_[edges_[entry.first_edge + i]], node.inputs[i].spec.shape, node.outputs[0].spec.shape);
  }
}

// The gradient of a value with many uses would drift in f32. Setting it aside costs a pass over all of it, so that
// waits until the rules have done as much work, which keeps a loop over slices linear.
void Pass::count_term(Entry& entry, const Shape& shape, const Shape& upstream) {
  if (++entry.terms < kernels::longest_f32_run) return;
  entry.terms = 0;
  if (shape.is_fixed() && upstream.is_fixed()) {
    entry.work += kernels::longest_f32_run * std::max<std::int64_t>(upstream.size(), 1);
    if (entry.work < shape.size()) return;
  }
  entry.work = 0;
  set_aside(entry);
}

void Pass::set_aside(const Entry& entry) {
  set_aside_.resize(totals_.size());
  for (int at = entry.first_total; at < entry.first_total + entry.node->outputs.size(); ++at) {
    if (!totals_[at].has_value() || totals_[at].dtype() != DType::f32) continue;
    const Var wide = cast(std::exchange(totals_[at], Var()), DType::f64);
    set_aside_[at] = set_aside_[at].has_value() ? set_aside_[at] + wide : wide;
  }
}

void Pass::bring_back(const Entry& entry) {
  // The sum can overflow here, which is no step of a rule.
  const Override outside(thread_context.inside_op, false);
  for (int at = entry.first_total; at < entry.first_total + entry.node->outputs.size(); ++at) {
    if (!set_aside_[at].has_value()) continue;
    const Var earlier = std::exchange(set_aside_[at], Var());
    totals_[at] = cast(totals_[at].has_value() ? earlier + cast(totals_[at], DType::f64) : earlier, DType::f32);
  }
}

void Pass::run(std::span<const Var> outputs, std::span<const Var> cotangents, BackwardOptions options) {
  const TrackingScope tracking(options.differentiable);
  const Override in_rule(thread_context.inside_op, true);
  ++thread_context.tape_looks;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i].is_tracked() || !cotangents[i].has_value()) continue;
    if (cotangents[i].dtype() != outputs[i].dtype() || !shapes_agree(cotangents[i].shape(), outputs[i].shape())) {
      fail("backward: the cotangent {} does not fit the output {}", describe(cotangents[i]), describe(outputs[i]));
    }
    const Var seed = options.differentiable || !cotangents[i].is_tracked() ? cotangents[i] : detach(cotangents[i]);
    Var& sum = total(bucket_of(VarAccess::node(outputs[i]).get()), outputs[i]);
    sum = sum.has_value() ? sum + seed : seed;
  }
  const bool frees = !options.differentiable && !options.keep_graph;
  for (const auto& ordered : by_order_) {
    const Entry& entry = entries_[ordered.second];
    if (!set_aside_.empty()) bring_back(entry);
    if (!entry.runs) continue;
    // Of two threads that go through one node at once, one gets this error and not the other's freed values.
    if (frees && entry.node->freed.exchange(true, std::memory_order_acq_rel)) fail_as_freed(*entry.node);
    differentiate(entry);
    if (frees) entry.node->free_saved();
  }
}

Var Pass::gradient(const Var& target) {
  const int entry = target.is_tracked() ? bucket_of(VarAccess::node(target).get()) : none;
  return entry == none ? Var() : total(entry, target);
}

Gradients Pass::leaf_gradients() {
  Gradients gradients;
  for (int i = by_order_.size() - 1; i >= 0; --i) {
    const Entry& entry = entries_[by_order_[i].second];
    Var& total = totals_[entry.first_total];
    if (const auto lookups = lookups_.find(by_order_[i].second); lookups != lookups_.end()) {
      const SparseGradient joined = joined_lookups(lookups->second);
      const Spec& table = entry.node->outputs[0].spec;
      if (!total.has_value() && stays_sparse(joined.rows.size(), table.shape)) {
        VarAccess::entries(gradients).push_back({share(*entry.node), {}});
        VarAccess::entries(gradients).back().set_rows(joined);
        continue;
      }
      total = with_rows_added(total.has_value() ? total : zeros(table.shape, table.dtype), joined);
    }
    if (entry.is_target && total.has_value())
      VarAccess::entries(gradients).push_back({share(*entry.node), std::move(total)});
  }
  return gradients;
}

VarList pull_back(std::span<const Var> outputs, std::span<const Var> cotangents, std::span<const Var> targets,
                  BackwardOptions options) {
  VarList gradients;
  if (targets.empty()) return gradients;
  Pass pass(outputs, targets);
  pass.run(outputs, cotangents, options);
  for (const Var& target : targets) gradients.push_back(pass.gradient(target));
  return gradients;
}

}  // namespace lacuna::detail
