#pragma once

#include <memory>
#include "lacuna/autodiff/detail/control.hpp"
#include "lacuna/autodiff/transforms.hpp"

namespace lacuna {
namespace detail {

/// The type in which the rows' results of type `T` come back. A loss, for one, becomes a Var.
template <class T> struct Stacked { using Type = std::conditional_t<Plain<T>, Var, T>; };
template <class... T> struct Stacked<std::tuple<T...>> {
  using Type = std::tuple<typename Stacked<std::decay_t<T>>::Type...>;
};
template <class A, class B> struct Stacked<std::pair<A, B>> {
  using Type = std::pair<typename Stacked<A>::Type, typename Stacked<B>::Type>;
};

NestedValues vmap_nested(const std::function<NestedValues(NestedValues)>& function, NestedValues arguments);

template <class Function, class... Arguments> auto map_rows(Function& function, const Arguments&... arguments) {
  using All = std::tuple<Arguments...>;
  using Given = typename Stacked<std::decay_t<std::invoke_result_t<Function&, Arguments...>>>::Type;
  const auto call = [&](NestedValues row) {
    return flatten_as<Given>(std::apply(function, unflatten<All>(std::move(row))), MaskForm::small);
  };
  return unflatten<Given>(vmap_nested(call, flatten_as<All>(All(arguments...), MaskForm::whole_if_any)));
}

/// With the function's own parameters, which `compile` and the other transforms can then read.
template <class Held, class Return, class... Parameters>
auto mapped_as(Held held, std::function<Return(Parameters...)>* /*signature*/) {
  return [held](const Carried<Parameters>&... arguments) { return map_rows(*held, arguments...); };
}

/// A function that cannot be copied, as a compiled one cannot, is moved or else borrowed.
template <class Function> auto hold(Function&& function) {
  if constexpr (std::constructible_from<std::decay_t<Function>, Function>) {
    return std::make_shared<std::decay_t<Function>>(std::forward<Function>(function));
  } else {
    return &function;
  }
}

/// Stands for a function that has one call operator, and can be copied even if that cannot.
template <class Function> struct Copyable : Function { Copyable(const Copyable&); };

template <class Function>
using StdFunctionOf = decltype(std::function{
    std::declval<std::conditional_t<std::copy_constructible<std::decay_t<Function>>, std::decay_t<Function>,
                                    Copyable<std::decay_t<Function>>>>()});

}  // namespace detail

/// `function`, in a form that takes each row of its arguments, along their first axis, and stacks the results. It takes
/// and gives Vars, Maskeds, and tuples and vectors of them. What it captures is shared, and gets gradients. Like a
/// loop's body it is only recorded, so it cannot read values. Each row has random draws of its own.
template <class Function> auto vmap(Function&& function) {
  auto held = detail::hold(std::forward<Function>(function));
  if constexpr (requires { typename detail::StdFunctionOf<Function>; }) {
    return detail::mapped_as(held, static_cast<detail::StdFunctionOf<Function>*>(nullptr));
  } else {
    return [held]<class... Passed>(const Passed&... passed) {
      return detail::map_rows(*held, detail::Carried<Passed>(passed)...);
    };
  }
}

}  // namespace lacuna
