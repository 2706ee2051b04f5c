#pragma once

#include <functional>
#include <optional>

#include "lacuna/autodiff/detail/leaves.hpp"
#include "lacuna/autodiff/integers.hpp"
#include "lacuna/autodiff/state.hpp"

// The loops and branches on flat lists of values.
namespace lacuna::detail {

template <class T> struct CarriedAs {
  using Type = std::conditional_t<std::same_as<T, Tensor> || std::derived_from<T, State>, Var, T>;
};
/// The type in which a body gets a `T`: a Tensor or a cell becomes a Var.
template <class T> using Carried = typename CarriedAs<std::remove_cvref_t<T>>::Type;
template <class... T> struct CarriedAs<std::tuple<T...>> { using Type = std::tuple<Carried<T>...>; };
template <class A, class B> struct CarriedAs<std::pair<A, B>> { using Type = std::pair<Carried<A>, Carried<B>>; };

template <class T> Leaves flatten_as(const std::type_identity_t<T>& value, MaskForm masks) {
  Leaves leaves{.masks = masks};
  Nested<T>::put(value, leaves);
  return leaves;
}

/// A state's mask may grow from step to step, so it has its whole shape from the start.
template <class T> Leaves flatten_state(const std::type_identity_t<T>& value) {
  return flatten_as<T>(value, MaskForm::whole);
}

/// `T` may be void, here and in `unflatten`.
template <class T, class Function> Leaves flatten_result(Function&& function, MaskForm masks) {
  if constexpr (std::is_void_v<T>) {
    function();
    return {};
  } else {
    return flatten_as<T>(function(), masks);
  }
}

template <class T> T unflatten([[maybe_unused]] Leaves leaves) {
  if constexpr (!std::is_void_v<T>) {
    LeafReader reader{leaves};
    return Nested<T>::take(reader);
  }
}

using LeafFunction = std::function<Leaves(Leaves)>;

template <class T, class Body> LeafFunction on_state(Body& body) {
  return [&body](Leaves state) { return flatten_state<T>(body(unflatten<T>(std::move(state)))); };
}

std::pair<Leaves, Leaves> scan_leaves(const std::function<std::pair<Leaves, Leaves>(Leaves, Leaves)>& step,
                                      const Leaves& first, Leaves xs, int axis, bool reverse);
Leaves iterate_leaves(const LeafFunction& step, const Leaves& first, const Integers& steps);
Leaves while_leaves(const std::function<Var(Leaves)>& condition, const LeafFunction& step, const Leaves& first,
                    std::optional<std::int64_t> max_steps);
Leaves cond_leaves(const Var& predicate, const std::function<Leaves()>& if_true,
                   const std::function<Leaves()>& if_false);
Leaves recompute_leaves(const LeafFunction& function, const Leaves& arguments);

}  // namespace lacuna::detail
