#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lacuna/autodiff/detail/leaves.hpp"

namespace lacuna {

/// Where one call of a compiled function spent its time.
struct Profile {
  struct Step {
    std::string op;      ///< For a fused step, the names of its ops.
    std::string result;  ///< Such as "f32[32, 10]".
    double seconds = 0;
  };

  std::vector<Step> steps;  ///< In the order in which they ran.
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

/// A function on Leaves, with a plan for each input signature that it has met lately.
class PlanCache {
 public:
  PlanCache(std::function<Leaves(Leaves)> function, CompileOptions options);
  PlanCache(PlanCache&&) noexcept;
  PlanCache& operator=(PlanCache&&) noexcept;
  ~PlanCache();

  Leaves call(Leaves arguments, Profile* profile);

 private:
  struct Plans;
  std::unique_ptr<Plans> plans_;
};

}  // namespace detail

/// What `compile` returns. It runs on one thread at a time.
template <class Signature> class Compiled;

template <class Return, class... Arguments> class Compiled<Return(Arguments...)> {
 public:
  explicit Compiled(std::function<Return(Arguments...)> function, CompileOptions options = {})
      : plans_(
            [body = std::move(function)](detail::Leaves arguments) {
              detail::LeafReader reader{arguments};
              auto nested = detail::Nested<std::tuple<std::decay_t<Arguments>...>>::take(reader);
              detail::Leaves results;
              if constexpr (std::is_void_v<Return>) {
                std::apply(body, std::move(nested));
              } else {
                detail::Nested<Return>::put(std::apply(body, std::move(nested)), results);
              }
              return results;
            },
            options) {}

  /// Runs the plan for these dtypes and shapes, making it first if there is none. The results are constants,
  /// unless it is differentiable.
  Return operator()(const std::decay_t<Arguments>&... arguments) {
    detail::Leaves results = call(nullptr, arguments...);
    if constexpr (!std::is_void_v<Return>) {
      detail::LeafReader reader{results};
      return detail::Nested<Return>::take(reader);
    }
  }

  /// Times each op of a call on these arguments. No cell changes.
  Profile profile(const std::decay_t<Arguments>&... arguments) {
    Profile measured;
    call(&measured, arguments...);
    return measured;
  }

 private:
  detail::Leaves call(Profile* measured, const std::decay_t<Arguments>&... arguments) {
    detail::Leaves flat;
    (detail::Nested<std::decay_t<Arguments>>::put(arguments, flat), ...);
    return plans_.call(std::move(flat), measured);
  }

  detail::PlanCache plans_;
};

template <class Signature> Compiled(std::function<Signature>, CompileOptions = {}) -> Compiled<Signature>;

/// Records `function`, with any backward pass and assignments in it, and runs it from then on as a fused plan.
/// Its arguments and result are Vars, Maskeds, and tuples and vectors of them. Cells are read on every call and
/// written last, so a call that throws changes nothing. C++ values that it captures are fixed when it is recorded.
template <class Function> auto compile(Function function, CompileOptions options = {}) {
  return Compiled(std::function(std::move(function)), options);
}

}  // namespace lacuna

template <> struct fmt::formatter<lacuna::Profile> : lacuna::detail::ToStringFormatter {};
