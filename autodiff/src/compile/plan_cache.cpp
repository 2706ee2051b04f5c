#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "autodiff/src/compile/plan.hpp"
#include "autodiff/src/engine/journal.hpp"
#include "autodiff/src/engine/node.hpp"
#include "autodiff/src/engine/origin.hpp"
#include "autodiff/src/engine/recording.hpp"
#include "core/src/forks.hpp"
#include "core/src/pool.hpp"
#include "lacuna/autodiff/compile.hpp"

namespace lacuna::detail {

// Enough for batches that are padded to a few dozen lengths. The one used longest ago makes way.
constexpr std::size_t most_plans = 64;
// A profile takes each step's best of this many runs, since the first is cold and any may be interrupted.
constexpr int profiled_runs = 5;

// All that a recording may depend on.
struct Signature {
  std::vector<Spec> specs;
  Nesting nesting;
  bool tracking;

  bool fits(const Leaves& arguments) const {
    const auto same_spec = [](const Spec& spec, const Var& x) {
      return spec.dtype == x.dtype() && spec.shape == x.shape();
    };
    const auto same_names = [](const auto& a, const auto& b) { return a == b || (a && b && *a == *b); };
    return tracking == is_tracking() && nesting.counts == arguments.nesting.counts &&
           std::ranges::equal(specs, arguments.vars, same_spec) &&
           std::ranges::equal(nesting.axis_names, arguments.nesting.axis_names, same_names);
  }
};

struct CachedPlan {
  Signature signature;
  Nesting result_nesting;
  std::unique_ptr<Plan> plan;
  // By result. The plan gives the values that these hold after the results themselves.
  std::vector<OriginHandle> origins = {};
};

namespace {

// A cell that only the recording holds was a local of the function. Eager code would start it afresh on each call.
void refuse_local_cells(const GraphData& graph) {
  for (const CellRecord& record : graph.cells) {
    if (record.assigned == no_value || record.cell.use_count() > 1) continue;
    fail(
        "compile: \"{}\" is made and assigned inside the function, and would keep its value from call to call; make it "
        "outside, or use a Var",
        record.cell->name);
  }
}

CachedPlan record(const std::function<Leaves(Leaves)>& function, const Leaves& arguments) {
  CachedPlan entry{{{}, arguments.nesting, is_tracking()}, {}, nullptr};
  Recording recording;
  Leaves placeholders{{}, arguments.nesting};
  for (const Var& argument : arguments.vars) {
    placeholders.vars.push_back(recording.placeholder(entry.signature.specs.emplace_back(spec_of(argument))));
  }
  const Leaves results = function(std::move(placeholders));
  refuse_local_cells(recording.data());
  std::vector<ValueId> values;
  for (const Var& result : results.vars) values.push_back(recording.value_of(result));
  for (const Var& result : results.vars) {
    OriginHandle& origin = entry.origins.emplace_back(VarAccess::origin(result));
    if (!origin) continue;
    origin = map_origin(origin, [&](const Var& part) {
      values.push_back(recording.value_of(part));
      return Var(VarAccess::tensor(part));
    });
  }
  entry.result_nesting = results.nesting;
  entry.plan = std::make_unique<Plan>(std::move(recording.data()), std::move(values));
  return entry;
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
  ForkSafeMutex mutex = {};
  std::list<CachedPlan> entries = {};  // The latest used first.
  Scratch<std::byte> arena = {};       // One for all plans, as only one runs at a time.
  std::int64_t arena_bytes = 0;

  std::unique_lock<ForkSafeMutex> lock() {
    // What another thread was changing at a fork cannot even be destroyed.
    if (mutex.lock()) {
      std::construct_at(&entries);
      std::construct_at(&arena);
      arena_bytes = 0;
    }
    return {mutex, std::adopt_lock};
  }

  CachedPlan& entry_for(const Leaves& arguments) {
    auto found = std::ranges::find_if(
        entries, [&](const CachedPlan& entry) { return entry.signature.fits(arguments) && entry.plan->is_current(); });
    if (found == entries.end()) found = entries.insert(entries.end(), record(function, arguments));
    entries.splice(entries.begin(), entries, found);
    if (entries.size() > most_plans) entries.pop_back();
    if (found->plan->arena_bytes() > arena_bytes) {
      arena = Scratch<std::byte>(found->plan->arena_bytes());
      arena_bytes = found->plan->arena_bytes();
    }
    return *found;
  }
};

PlanCache::PlanCache(std::function<Leaves(Leaves)> function) : plans_(std::make_unique<Plans>()) {
  plans_->function = std::move(function);
}
PlanCache::PlanCache(PlanCache&&) noexcept = default;
PlanCache& PlanCache::operator=(PlanCache&&) noexcept = default;
PlanCache::~PlanCache() = default;

Leaves PlanCache::call(Leaves arguments, Profile* profile) {
  if (!plans_) fail("compile: this function was moved from");
  for (const Var& argument : arguments.vars) {
    if (argument.is_tracked() && is_tracking()) {
      fail(
          "compile: the argument {} is tracked, but no gradient flows through a compiled function; pass detach(x), and "
          "call track and backward inside it",
          describe(argument));
    }
  }
  // Inside another recording, the ops become part of that one.
  if (thread_context.recording != nullptr || (thread_context.detects_non_finite && profile == nullptr)) {
    if (profile != nullptr) fail("profile: nothing runs while recording");
    Journal journal;
    Leaves results = plans_->function(std::move(arguments));
    for (Var& result : results.vars) result = detach(result);
    return results;
  }
  const auto lock = plans_->lock();
  const CachedPlan& entry = plans_->entry_for(arguments);
  Leaves results{{}, entry.result_nesting};
  if (profile != nullptr) {
    *profile = measure(*entry.plan, arguments, plans_->arena.data());
  } else {
    entry.plan->run(arguments.vars, plans_->arena.data(), results.vars, nullptr);
    restore_origins(entry.origins, results);
  }
  return results;
}

}  // namespace lacuna::detail
