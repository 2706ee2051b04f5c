#pragma once

#include <functional>
#include <tuple>

#include "lacuna/nn/batches.hpp"
#include "lacuna/nn/mode.hpp"

// How a user's function is called on the columns of a batch.
namespace lacuna::detail {

template <class... Parameters> struct ParameterList {};

inline constexpr std::size_t most_generic_parameters = 6;

/// The first list of `Left` more parameters that the function takes, or else nothing. A Masked fits any column, so it
/// is tried first, and is what an `auto` becomes.
template <class Function, std::size_t Left, class... Chosen> auto fitting_parameters() {
  if constexpr (Left == 0) {
    if constexpr (std::is_invocable_v<Function&, Chosen...>) return ParameterList<Chosen...>();
  } else if constexpr (!std::is_void_v<decltype(fitting_parameters<Function, Left - 1, Chosen..., Masked>())>) {
    return fitting_parameters<Function, Left - 1, Chosen..., Masked>();
  } else if constexpr (!std::is_void_v<decltype(fitting_parameters<Function, Left - 1, Chosen..., nn::Mode>())>) {
    return fitting_parameters<Function, Left - 1, Chosen..., nn::Mode>();
  } else {
    return fitting_parameters<Function, Left - 1, Chosen..., Var>();
  }
}

template <class Return, class... Parameters>
ParameterList<std::decay_t<Parameters>...> parameters_in(const std::function<Return(Parameters...)>&);

template <class Function, std::size_t Count = 1> auto parameters_of() {
  if constexpr (requires(Function function) { std::function(function); }) {
    return decltype(parameters_in(std::function(std::declval<Function>())))();
  } else if constexpr (!std::is_void_v<decltype(fitting_parameters<Function, Count>())>) {
    return fitting_parameters<Function, Count>();
  } else if constexpr (Count < most_generic_parameters) {
    return parameters_of<Function, Count + 1>();
  }
}

template <class Function>
concept TakesColumns = !std::is_void_v<decltype(parameters_of<Function>())>;

/// `role` names the function in the error.
void require_columns(std::string_view role, const nn::Dataset& batch, int count);

template <class T> T next_argument(const nn::Dataset& batch, nn::Mode mode, int& column) {
  if constexpr (std::same_as<T, nn::Mode>) {
    return mode;
  } else if constexpr (std::same_as<T, Masked>) {
    return batch.masked(column++);
  } else {
    static_assert(std::same_as<T, Var>, "an objective takes a Var or a Masked for each column, and may take a Mode");
    return batch.plain(column++);
  }
}

template <class Function, class... Parameters>
auto call_with(ParameterList<Parameters...> /*list*/, std::string_view role, Function& function,
               const nn::Dataset& batch, nn::Mode mode) {
  require_columns(role, batch, (int{!std::same_as<Parameters, nn::Mode>} + ... + 0));
  int column = 0;
  // Braces evaluate from left to right.
  std::tuple<Parameters...> arguments{next_argument<Parameters>(batch, mode, column)...};
  return std::apply(function, std::move(arguments));
}

template <class Function>
auto call_on_columns(std::string_view role, Function& function, const nn::Dataset& batch, nn::Mode mode) {
  return call_with(parameters_of<Function>(), role, function, batch, mode);
}

}  // namespace lacuna::detail
