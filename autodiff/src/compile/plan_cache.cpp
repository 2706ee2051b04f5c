#include <algorithm>
#include <memory>
#include <mutex>

#include "autodiff/src/compile/plan_set.hpp"
#include "autodiff/src/engine/rule.hpp"
#include "autodiff/src/engine/transaction.hpp"
#include "lacuna/autodiff/compile.hpp"

namespace lacuna::detail {

struct PlanCache::Plans {
  Plans(std::shared_ptr<void> function, CompileOptions options) : recordings(std::move(function), options) {}

  std::unique_lock<ForkSafeMutex> lock() {
    // What another thread was changing at a fork cannot even be destroyed.
    if (mutex.lock()) std::construct_at(&set);
    return {mutex, std::adopt_lock};
  }

  NestedValues call_as_ordinary_code(Invoker invoker, NestedValues arguments) const {
    const bool differentiable = recordings.options().differentiable;
    Transaction transaction;
    thread_context.tape_looks += differentiable ? 0 : 1;
    NestedValues results = invoker(recordings.function(), std::move(arguments));
    if (!differentiable)
      std::ranges::transform(results.vars, results.vars.begin(), [](const Var& x) { return detach(x); });
    transaction.commit();
    return results;
  }

  Recordings recordings;
  ForkSafeMutex mutex;
  PlanSet set;
};

PlanCache::PlanCache(std::shared_ptr<void> function, CompileOptions options)
    : plans_(std::make_unique<Plans>(std::move(function), options)) {}
PlanCache::PlanCache(PlanCache&&) noexcept = default;
PlanCache& PlanCache::operator=(PlanCache&&) noexcept = default;
PlanCache::~PlanCache() = default;

NestedValues PlanCache::call(Invoker invoker, NestedValues arguments, Profile* profile) {
  if (!plans_) fail("compile: this function was moved from");
  for (const Var& argument : arguments.vars) {
    if (carries_gradient(argument) && !plans_->recordings.options().differentiable) {
      fail(
          "compile: the argument {} is tracked, but no gradient flows through a compiled function; pass detach(x), or "
          "compile it with {{.differentiable = true}}",
          describe(argument));
    }
  }
  // Inside another recording, the ops become part of that one.
  if (thread_context.recording != nullptr || (thread_context.detects_non_finite && profile == nullptr)) {
    if (profile != nullptr) fail("profile: nothing runs while recording");
    return plans_->call_as_ordinary_code(invoker, std::move(arguments));
  }
  const auto lock = plans_->lock();
  PlanSet::Entry& entry = plans_->set.entry_for(plans_->recordings, invoker, arguments);
  const Recorded& recorded = *entry.recorded;
  NestedValues results;
  if (profile != nullptr) {
    *profile = entry.plan.measure(arguments.vars, plans_->set.arena());
    return results;
  }
  // The cells are read before the plan may assign them.
  const VarList inputs = recorded.backward ? recorded.backward->inputs_for(arguments.vars) : VarList();
  entry.plan.run(arguments.vars, plans_->set.arena(), results.vars);
  if (recorded.backward) recorded.backward->add_to_tape(inputs, results.vars);
  recorded.finish(results);
  return results;
}

}  // namespace lacuna::detail
