#pragma once

#include <functional>
#include <memory>

#include "lacuna/autodiff/detail/control.hpp"

// How calls on nested values reach a compiled function or a session, which know only NestedValues.
namespace lacuna {
struct Profile;
}

namespace lacuna::detail {

/// Calls a function, whose type it knows, on one set of argument types. Each set is recorded apart from the others.
using Invoker = NestedValues (*)(void* function, NestedValues arguments);

template <class Function, class... Arguments> struct Invocation {
  using Given = Carried<std::invoke_result_t<Function&, Arguments...>>;

  static NestedValues invoke(void* function, NestedValues arguments) {
    const auto call = [&] {
      return std::apply(*static_cast<Function*>(function), unflatten<std::tuple<Arguments...>>(std::move(arguments)));
    };
    return flatten_result<Given>(call, MaskForm::small);
  }

  template <class Engine> static NestedValues run(Engine& engine, Profile* profile, const Arguments&... arguments) {
    NestedValues flat;
    (Nested<Arguments>::put(arguments, flat), ...);
    return engine.call(invoke, std::move(flat), profile);
  }
};

/// For a function of any argument types, such as a generic lambda or a Graph.
template <class Engine, class Function> class Callable {
 public:
  /// Runs the plan for these types and shapes, making it first if there is none.
  template <class... Passed> auto operator()(const Passed&... passed) {
    using Invoked = Invocation<Function, Carried<Passed>...>;
    return unflatten<typename Invoked::Given>(Invoked::run(engine_, nullptr, passed...));
  }

  /// Times each op of a call on these arguments. No cell changes.
  template <class Measured = Profile, class... Passed> Measured profile(const Passed&... passed) {
    Measured measured;
    Invocation<Function, Carried<Passed>...>::run(engine_, &measured, passed...);
    return measured;
  }

 protected:
  using Stored = Function;
  explicit Callable(Engine engine) : engine_(std::move(engine)) {}

  Engine engine_;
};

/// For a function with one signature, to whose types the arguments convert.
template <class Engine, class Return, class... Arguments>
class Callable<Engine, Return(Arguments...)> : protected Callable<Engine, std::function<Return(Arguments...)>> {
  using General = Callable<Engine, std::function<Return(Arguments...)>>;

 public:
  Return operator()(const std::decay_t<Arguments>&... arguments) { return General::operator()(arguments...); }
  auto profile(const std::decay_t<Arguments>&... arguments) { return General::profile(arguments...); }

 protected:
  using General::General;
};

template <class Signature> std::type_identity<Signature> signature_in(const std::function<Signature>&);

template <class Function> struct SignatureIn : std::type_identity<Function> {};
template <class Function>
requires requires(Function function) { std::function(std::move(function)); }
struct SignatureIn<Function> : decltype(signature_in(std::function(std::declval<Function>()))) {};

/// A function's one signature, or its own type if it has several.
template <class Function> using SignatureOf = typename SignatureIn<Function>::type;

}  // namespace lacuna::detail
