#pragma once

#include <optional>

#include "lacuna/autodiff/detail/control.hpp"

/// @file
/// Loops and branches that a Graph keeps and `compile` plans, with derivatives of any order. They take and give Vars,
/// Maskeds, and tuples and vectors of them. A body is only recorded, so it cannot read values. Gradients reach what it
/// captures, and it may assign cells and draw random numbers.
namespace lacuna {

/// Options for `scan`.
struct ScanOptions {
  /// The axis of the steps, in the sequences and in the stacked results.
  int axis = 0;
  /// Go from the last step to the first. The results stay in the order of the sequences.
  bool reverse = false;
};

/// Options for `while_loop`.
struct WhileOptions {
  /// A loop whose condition is still true after this many steps is an error.
  std::optional<std::int64_t> max_steps = std::nullopt;
};

/// `body(state, x)` gives `std::tuple{next, y}`, for each x along an axis of `xs`. The result is the last state and the
/// stacked ys. The state keeps its dtypes and shapes. A Masked x comes with its mask, and the body says what a gap
/// means.
template <class Body, class First, class Xs>
auto scan(Body body, const First& first, const Xs& xs, ScanOptions options = {}) {
  using Carry = detail::Carried<First>;
  using X = detail::Carried<Xs>;
  using Y = detail::Carried<std::tuple_element_t<1, std::invoke_result_t<Body&, Carry, X>>>;
  const auto step = [&](detail::NestedValues state, detail::NestedValues x) {
    const auto [next, y] = body(detail::unflatten<Carry>(std::move(state)), detail::unflatten<X>(std::move(x)));
    return std::pair(detail::flatten_state<Carry>(next), detail::flatten_as<Y>(y, detail::MaskForm::small));
  };
  auto [last, ys] =
      detail::scan_nested(step, detail::flatten_state<Carry>(first),
                          detail::flatten_as<X>(xs, detail::MaskForm::whole_if_any), options.axis, options.reverse);
  return std::tuple<Carry, Y>(detail::unflatten<Carry>(std::move(last)), detail::unflatten<Y>(std::move(ys)));
}

/// Applies `body(state)` a number of times, which may be an integer Var.
template <class Body, class First> auto iterate(Body body, const First& first, const Integers& steps) {
  using Carry = detail::Carried<First>;
  return detail::unflatten<Carry>(
      detail::iterate_nested(detail::on_state<Carry>(body), detail::flatten_state<Carry>(first), steps));
}

/// Applies `body(state)` while `condition(state)`, one boolean, is true. The gradient is that of the steps that ran.
template <class Condition, class Body, class First>
auto while_loop(Condition condition, Body body, const First& first, WhileOptions options = {}) {
  using Carry = detail::Carried<First>;
  const auto holds = [&](detail::NestedValues state) -> Var {
    return condition(detail::unflatten<Carry>(std::move(state)));
  };
  return detail::unflatten<Carry>(detail::while_nested(holds, detail::on_state<Carry>(body),
                                                       detail::flatten_state<Carry>(first), options.max_steps));
}

/// `if_true()` or `if_false()`, by one boolean. Only that branch runs, and only its assignments happen. Both give the
/// same dtypes and shapes, or nothing.
template <class IfTrue, class IfFalse> auto cond(const Var& predicate, IfTrue if_true, IfFalse if_false) {
  using Given = detail::Carried<std::invoke_result_t<IfTrue&>>;
  return detail::unflatten<Given>(detail::cond_nested(
      predicate, [&] { return detail::flatten_result<Given>(if_true, detail::MaskForm::whole); },
      [&] { return detail::flatten_result<Given>(if_false, detail::MaskForm::whole); }));
}

/// `function`, in a form that keeps only its arguments for the backward pass and runs again there, with the same random
/// draws. That trades time for memory.
template <class Function> auto recompute(Function function) {
  return [body = std::move(function)]<class... Passed>(const Passed&... passed) {
    using Arguments = std::tuple<detail::Carried<Passed>...>;
    using Given = detail::Carried<std::invoke_result_t<const Function&, detail::Carried<Passed>...>>;
    const auto call = [&](detail::NestedValues arguments) {
      return detail::flatten_result<Given>(
          [&] { return std::apply(body, detail::unflatten<Arguments>(std::move(arguments))); },
          detail::MaskForm::small);
    };
    return detail::unflatten<Given>(
        detail::recompute_nested(call, detail::flatten_as<Arguments>(Arguments(passed...), detail::MaskForm::small)));
  };
}

}  // namespace lacuna
