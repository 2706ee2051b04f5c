#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <vector>

#include "lacuna/autodiff/masked.hpp"
#include "lacuna/nn/mode.hpp"

namespace lacuna::detail {

/// Throws if there is none.
nn::Mode required_mode(nn::OptionalMode mode);

/// What can be called on an `X`, with or without a mode.
template <class Layer, class X>
concept LayerOf = std::invocable<const Layer&, const X&> || std::invocable<const Layer&, const X&, nn::Mode>;

/// `layer` as a function of an `X` and a mode, or an empty function if it takes no `X`.
template <class X, class Layer> std::function<X(const X&, nn::OptionalMode)> erase_layer(const Layer& layer) {
  if constexpr (std::invocable<const Layer&, const X&>) {
    return [layer](const X& x, [[maybe_unused]] nn::OptionalMode mode) -> X {
      if constexpr (std::invocable<const Layer&, const X&, nn::Mode>) {
        if (mode) return layer(x, *mode);
      }
      return layer(x);
    };
  } else if constexpr (std::invocable<const Layer&, const X&, nn::Mode>) {
    return [layer](const X& x, nn::OptionalMode mode) -> X { return layer(x, required_mode(mode)); };
  } else {
    return {};
  }
}

}  // namespace lacuna::detail

namespace lacuna::nn {

/// The element-wise functions of the same names, as layers.
enum class Activation : std::uint8_t { relu, gelu, gelu_tanh, silu, elu, tanh, sigmoid };

/// Any layer: an Activation, or a copy of whatever is called as `layer(x)` or `layer(x, mode)` and gives what it takes,
/// such as `[](const auto& x) { return flatten(x, 1); }`.
class AnyLayer {
 public:
  /// The element-wise function of that name.
  AnyLayer(Activation activation);
  /// A copy of the layer, which shares its cells.
  template <class Layer>
  requires(!std::same_as<Layer, AnyLayer> && (detail::LayerOf<Layer, Var> || detail::LayerOf<Layer, Masked>))
      AnyLayer(const Layer& layer)
      : plain_(detail::erase_layer<Var>(layer)), masked_(detail::erase_layer<Masked>(layer)) {}

  /// Throws if the layer does not take this kind of value, or needs a mode and gets none.
  Var operator()(const Var& x, OptionalMode mode = {}) const;
  Masked operator()(const Masked& x, OptionalMode mode = {}) const;

 private:
  std::function<Var(const Var&, OptionalMode)> plain_;
  std::function<Masked(const Masked&, OptionalMode)> masked_;
};

/// Layers that are called in turn. With each one's position as its scope, the names are PyTorch's:
/// `Sequential{Linear(scope / 0, 4, 32), Activation::relu, Linear(scope / 2, 32, 1)}`.
struct Sequential {
  Sequential() = default;
  /// From copies of the layers.
  Sequential(std::initializer_list<AnyLayer> in_order) : layers(in_order) {}

  /// Passes the mode to each layer that takes one. An error names the position of its layer.
  Var operator()(const Var& x, OptionalMode mode = {}) const;
  Masked operator()(const Masked& x, OptionalMode mode = {}) const;

  std::vector<AnyLayer> layers;  ///< In order. More may be added.
};

}  // namespace lacuna::nn
