#pragma once

#include <functional>
#include <optional>

#include "lacuna/autodiff/detail/nested_values.hpp"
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

template <class T> NestedValues flatten_as(const std::type_identity_t<T>& value, MaskForm masks) {
  NestedValues nested{.masks = masks};
  Nested<T>::put(value, nested);
  return nested;
}

/// A state's mask may grow from step to step, so it has its whole shape from the start.
template <class T> NestedValues flatten_state(const std::type_identity_t<T>& value) {
  return flatten_as<T>(value, MaskForm::whole);
}

/// `T` may be void, here and in `unflatten`.
template <class T, class Function> NestedValues flatten_result(Function&& function, MaskForm masks) {
  if constexpr (std::is_void_v<T>) {
    function();
    return {};
  } else {
    return flatten_as<T>(function(), masks);
  }
}

template <class T> T unflatten([[maybe_unused]] NestedValues nested) {
  if constexpr (!std::is_void_v<T>) {
    NestedReader reader{nested};
    return Nested<T>::take(reader);
  }
}

using NestedFunction = std::function<NestedValues(NestedValues)>;

template <class T, class Body> NestedFunction on_state(Body& body) {
  return [&body](NestedValues state) { return flatten_state<T>(body(unflatten<T>(std::move(state)))); };
}

std::pair<NestedValues, NestedValues> scan_nested(
    const std::function<std::pair<NestedValues, NestedValues>(NestedValues, NestedValues)>& step,
    const NestedValues& first, NestedValues xs, int axis, bool reverse);
NestedValues iterate_nested(const NestedFunction& step, const NestedValues& first, const Integers& steps);
NestedValues while_nested(const std::function<Var(NestedValues)>& condition, const NestedFunction& step,
                          const NestedValues& first, std::optional<std::int64_t> max_steps);
NestedValues cond_nested(const Var& predicate, const std::function<NestedValues()>& if_true,
                         const std::function<NestedValues()>& if_false);
NestedValues recompute_nested(const NestedFunction& function, const NestedValues& arguments);

}  // namespace lacuna::detail
