#pragma once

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

Leaves vmap_leaves(const std::function<Leaves(Leaves)>& function, Leaves arguments);

}  // namespace detail

/// `function`, in a form that takes each row of its arguments, along their first axis, and stacks the results. It takes
/// and gives Vars, Maskeds, and tuples and vectors of them. What it captures is shared, and gets gradients. Like a
/// loop's body it is only recorded, so it cannot read values. Each row has random draws of its own.
template <class Function> auto vmap(Function function) {
  return [body = std::move(function)]<class... Passed>(const Passed&... passed) {
    using Arguments = std::tuple<detail::Carried<Passed>...>;
    using Given =
        typename detail::Stacked<std::decay_t<std::invoke_result_t<const Function&, detail::Carried<Passed>...>>>::Type;
    const auto call = [&](detail::Leaves row) {
      return detail::flatten_as<Given>(std::apply(body, detail::unflatten<Arguments>(std::move(row))),
                                       detail::MaskForm::small);
    };
    return detail::unflatten<Given>(
        detail::vmap_leaves(call, detail::flatten_as<Arguments>(Arguments(passed...), detail::MaskForm::whole_if_any)));
  };
}

}  // namespace lacuna
