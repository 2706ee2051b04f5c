#include "lacuna/nn/layers/sequential.hpp"

#include "core/src/fail.hpp"
#include "lacuna/autodiff/elementwise.hpp"

namespace lacuna {

nn::Mode detail::required_mode(nn::OptionalMode mode) {
  if (!mode) fail("the layer needs a mode: pass nn::Mode::training or nn::Mode::evaluation");
  return *mode;
}

namespace nn {
namespace {

detail::Function function_of(Activation activation) {
  using detail::Function;
  switch (activation) {
    case Activation::relu:
      return Function::relu;
    case Activation::gelu:
      return Function::gelu;
    case Activation::gelu_tanh:
      return Function::gelu_tanh;
    case Activation::silu:
      return Function::silu;
    case Activation::elu:
      return Function::elu;
    case Activation::tanh:
      return Function::tanh;
    case Activation::sigmoid:
      return Function::sigmoid;
  }
  detail::fail("{} is not an Activation", static_cast<int>(activation));
}

template <class X> X in_turn(const std::vector<AnyLayer>& layers, X x, OptionalMode mode) {
  for (std::size_t position = 0; position < layers.size(); ++position) {
    x = detail::with_context([&] { return fmt::format("layer {} of a Sequential", position); },
                             [&] { return layers[position](x, mode); });
  }
  return x;
}

}  // namespace

AnyLayer::AnyLayer(Activation activation)
    : AnyLayer([function = function_of(activation)](const auto& x) { return detail::map(function, x); }) {}

Var AnyLayer::operator()(const Var& x, OptionalMode mode) const {
  if (!plain_) detail::fail("the layer takes only a Masked: pass `Masked(x)`");
  return plain_(x, mode);
}

Masked AnyLayer::operator()(const Masked& x, OptionalMode mode) const {
  if (!masked_) detail::fail("the layer takes no Masked: give it an overload for one, or `fill` the input");
  return masked_(x, mode);
}

Var Sequential::operator()(const Var& x, OptionalMode mode) const { return in_turn(layers, x, mode); }
Masked Sequential::operator()(const Masked& x, OptionalMode mode) const { return in_turn(layers, x, mode); }

}  // namespace nn
}  // namespace lacuna
