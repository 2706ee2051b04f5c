#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lacuna/autodiff/detail/callable.hpp"

namespace lacuna {

/// Where one call of a compiled function spent its time.
struct Profile {
  /// One kernel call of the plan.
  struct Step {
    std::string op;      ///< For a fused step, the names of its ops.
    std::string result;  ///< Such as "f32[32, 10]".
    /// The least time that it took in several runs.
    double seconds = 0;
  };

  std::vector<Step> steps;  ///< In the order in which they ran.
  /// The sum of the steps' times.
  double seconds = 0;
  std::int64_t arena_bytes = 0;  ///< The memory that holds all intermediate values.
};

/// A table of the time in each op, the slowest first.
std::string to_string(const Profile& profile);

/// Options for `compile`.
struct CompileOptions {
  /// Let gradients flow through it, to its arguments and to the parameters that it reads, so that it can be one piece
  /// of a larger model.
  bool differentiable = false;
};

namespace detail {

/// A function on NestedValues, with a plan for each input signature that it has met lately.
class PlanCache {
 public:
  PlanCache(std::shared_ptr<void> function, CompileOptions options);
  PlanCache(PlanCache&&) noexcept;
  PlanCache& operator=(PlanCache&&) noexcept;
  ~PlanCache();

  NestedValues call(Invoker invoker, NestedValues arguments, Profile* profile);

 private:
  struct Plans;
  std::unique_ptr<Plans> plans_;
};

}  // namespace detail

/// What `compile` returns. A call runs the plan for the arguments' dtypes and shapes, making it first if there is none,
/// and its results are constants unless it is differentiable. `profile(arguments...)` times each op of such a call, and
/// changes no cell. It runs on one thread at a time; a `Session` is for many.
template <class Signature> class Compiled : public detail::Callable<detail::PlanCache, Signature> {
  using Base = detail::Callable<detail::PlanCache, Signature>;

 public:
  /// The same as `compile(function, options)`.
  explicit Compiled(typename Base::Stored function, CompileOptions options = {})
      : Base(detail::PlanCache(std::make_shared<typename Base::Stored>(std::move(function)), options)) {}
};

template <class Signature> Compiled(std::function<Signature>, CompileOptions = {}) -> Compiled<Signature>;

/// Records `function`, with any backward pass and assignments in it, and runs it from then on as a fused plan.
/// Its arguments and result are Vars, Maskeds, and tuples and vectors of them. Cells are read on every call and
/// written last, so a call that throws changes nothing. C++ values that it captures are fixed when it is recorded.
/// A generic lambda or a Graph is recorded for each set of argument types that it is called with.
template <class Function> auto compile(Function function, CompileOptions options = {}) {
  return Compiled<detail::SignatureOf<Function>>(std::move(function), options);
}

}  // namespace lacuna

template <> struct fmt::formatter<lacuna::Profile> : lacuna::detail::ToStringFormatter {};
