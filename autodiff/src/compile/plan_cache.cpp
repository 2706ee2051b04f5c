#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "autodiff/src/compile/backward_plan.hpp"
#include "autodiff/src/compile/plan.hpp"
#include "autodiff/src/engine/journal.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/origin.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "core/src/forks.hpp"
#include "core/src/pool.hpp"
#include "lacuna/autodiff/compile.hpp"

namespace lacuna::detail {

// Enough for batches that are padded to a few dozen lengths. The one used longest ago makes way.
constexpr std::size_t most_plans = 64;
// A profile takes each step's best of this many runs, since the first is cold and any may be interrupted.
constexpr int profiled_runs = 5;

static bool carries_gradient(const Var& x) { return x.is_tracked() && is_tracking(); }

// All that a recording may depend on.
struct Signature {
  std::vector<Spec> specs;
  Nesting nesting;
  bool tracking;
  std::vector<bool> tracked = {};  // By argument.
  // Freezing or thawing a cell changes what would be recorded.
  std::vector<std::pair<std::shared_ptr<const Cell>, bool>> frozen = {};

  bool fits(const Leaves& arguments) const {
    const auto same_spec = [](const Spec& spec, const Var& x) {
      return spec.dtype == x.dtype() && spec.shape == x.shape();
    };
    const auto same_names = [](const auto& a, const auto& b) { return a == b || (a && b && *a == *b); };
    return tracking == is_tracking() && nesting.counts == arguments.nesting.counts &&
           std::ranges::equal(specs, arguments.vars, same_spec) &&
           std::ranges::equal(nesting.axis_names, arguments.nesting.axis_names, same_names) &&
           std::ranges::equal(tracked, arguments.vars, {}, {}, carries_gradient) &&
           std::ranges::all_of(frozen, [](const auto& seen) { return seen.first->frozen == seen.second; });
  }
};

struct CachedPlan {
  Signature signature;
  Nesting result_nesting;
  std::unique_ptr<Plan> plan;
  // By result. The plan gives the values that these hold after the results themselves.
  std::vector<OriginHandle> origins = {};
  std::shared_ptr<const BackwardPlan> backward = {};  // Null if no gradient flows through it.
};

namespace {

// Gives the results, and after them the values that their origins hold.
VarList with_origins(const Leaves& results, std::vector<OriginHandle>& origins) {
  VarList values(results.vars);
  for (const Var& result : results.vars) {
    OriginHandle& origin = origins.emplace_back(VarAccess::origin(result));
    if (!origin) continue;
    origin = map_origin(origin, [&](const Var& part) {
      values.push_back(part);
      return Var(VarAccess::tensor(part));
    });
  }
  return values;
}

void restore_origins(std::span<const OriginHandle> origins, Leaves& results) {
  int next = static_cast<int>(origins.size());
  for (std::size_t i = 0; i < origins.size(); ++i) {
    if (!origins[i]) continue;
    VarAccess::origin(results.vars[i]) =
        map_origin(origins[i], [&](const Var&) { return std::move(results.vars[next++]); });
  }
}

Profile measure(Plan& plan, const Leaves& arguments, std::byte* arena) {
  Profile best;
  for (int run = 0; run < profiled_runs; ++run) {
    Profile latest;
    Leaves unused;
    plan.run(arguments.vars, arena, unused.vars, &latest);
    for (std::size_t i = 0; i < best.steps.size(); ++i)
      latest.steps[i].seconds = std::min(latest.steps[i].seconds, best.steps[i].seconds);
    best = std::move(latest);
  }
  for (const Profile::Step& step : best.steps) best.seconds += step.seconds;
  best.arena_bytes = plan.arena_bytes();
  return best;
}

}  // namespace

struct PlanCache::Plans {
  std::function<Leaves(Leaves)> function;
  CompileOptions options;
  SharedConstants constants = {};
  ForkSafeMutex mutex = {};
  std::list<CachedPlan> entries = {};  // The latest used first.
  Scratch<std::byte> arena = {};       // One for all plans, as only one runs at a time.
  std::int64_t arena_bytes = 0;

  std::unique_lock<ForkSafeMutex> lock() {
    // What another thread was changing at a fork cannot even be destroyed.
    if (mutex.lock()) {
      std::construct_at(&entries);
      std::construct_at(&constants);
      std::construct_at(&arena);
      arena_bytes = 0;
    }
    return {mutex, std::adopt_lock};
  }

  CachedPlan record(const Leaves& arguments) {
    CachedPlan entry{{{}, arguments.nesting, is_tracking()}, {}, nullptr};
    GraphData graph = record_graph(arguments, entry);
    for (const CellRecord& record : graph.cells) entry.signature.frozen.emplace_back(record.cell, record.cell->frozen);
    constants.share(graph);
    entry.plan = std::make_unique<Plan>(std::move(graph));
    return entry;
  }

  GraphData record_graph(const Leaves& arguments, CachedPlan& entry) {
    const NodeHandle start = make_leaf({DType::f32, {}});
    Recording recording;
    Leaves placeholders{{}, arguments.nesting};
    for (const Var& argument : arguments.vars) {
      const Var placeholder = recording.placeholder(entry.signature.specs.emplace_back(spec_of(argument)));
      entry.signature.tracked.push_back(carries_gradient(argument));
      placeholders.vars.push_back(carries_gradient(argument) ? fresh_alias(placeholder) : placeholder);
    }
    const Leaves results = function(placeholders);
    with_context("compile", [&] { recording.refuse_local_cells(); });
    entry.result_nesting = results.nesting;
    const VarList values = with_origins(results, entry.origins);
    if (!options.differentiable || std::ranges::none_of(values, carries_gradient)) return recording.finish(values);
    entry.backward = std::make_shared<BackwardPlan>(recording, placeholders.vars, values, *start.get(), constants);
    return entry.backward->forward();
  }

  CachedPlan& entry_for(const Leaves& arguments) {
    auto found =
        std::ranges::find_if(entries, [&](const CachedPlan& entry) { return entry.signature.fits(arguments); });
    if (found == entries.end()) found = entries.insert(entries.end(), record(arguments));
    entries.splice(entries.begin(), entries, found);
    if (entries.size() > most_plans) entries.pop_back();
    if (found->plan->arena_bytes() > arena_bytes) {
      arena = Scratch<std::byte>(found->plan->arena_bytes());
      arena_bytes = found->plan->arena_bytes();
    }
    return *found;
  }
};

PlanCache::PlanCache(std::function<Leaves(Leaves)> function, CompileOptions options)
    : plans_(std::make_unique<Plans>()) {
  plans_->function = std::move(function);
  plans_->options = options;
}
PlanCache::PlanCache(PlanCache&&) noexcept = default;
PlanCache& PlanCache::operator=(PlanCache&&) noexcept = default;
PlanCache::~PlanCache() = default;

Leaves PlanCache::call(Leaves arguments, Profile* profile) {
  if (!plans_) fail("compile: this function was moved from");
  for (const Var& argument : arguments.vars) {
    if (carries_gradient(argument) && !plans_->options.differentiable) {
      fail(
          "compile: the argument {} is tracked, but no gradient flows through a compiled function; pass detach(x), or "
          "compile it with {{.differentiable = true}}",
          describe(argument));
    }
  }
  // Inside another recording, the ops become part of that one.
  if (thread_context.recording != nullptr || (thread_context.detects_non_finite && profile == nullptr)) {
    if (profile != nullptr) fail("profile: nothing runs while recording");
    Journal journal;
    thread_context.tape_looks += plans_->options.differentiable ? 0 : 1;
    Leaves results = plans_->function(std::move(arguments));
    if (!plans_->options.differentiable)
      std::ranges::transform(results.vars, results.vars.begin(), [](const Var& x) { return detach(x); });
    return results;
  }
  const auto lock = plans_->lock();
  const CachedPlan& entry = plans_->entry_for(arguments);
  Leaves results{{}, entry.result_nesting};
  if (profile != nullptr) {
    *profile = measure(*entry.plan, arguments, plans_->arena.data());
  } else {
    // The cells are read before the plan may assign them.
    const VarList inputs = entry.backward ? entry.backward->inputs_for(arguments.vars) : VarList();
    entry.plan->run(arguments.vars, plans_->arena.data(), results.vars, nullptr);
    if (entry.backward) entry.backward->add_to_tape(inputs, results.vars);
    restore_origins(entry.origins, results);
  }
  return results;
}

}  // namespace lacuna::detail
