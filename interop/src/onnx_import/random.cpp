// Random draws. They have the distributions that ONNX states, and the numbers of Lacuna's generator.
#include "lacuna/autodiff/random.hpp"
#include "interop/src/import/idioms.hpp"
#include "interop/src/onnx_import/families.hpp"

namespace lacuna::interop::importing {
namespace {

using enum Role;

template <bool IsLike> std::pair<Integers, DType> form_of_draw(const Node& node) {
  if (IsLike) return {list_of(sizes_of(node[0])), node.dtype("dtype", node[0].dtype())};
  const Dims shape = node.integers("shape");
  const DType dtype = node.dtype("dtype", DType::f32);
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; })) fail("the shape has a negative extent");
  return {shape, dtype};
}

template <bool IsLike> Var drawn_uniformly(const Node& node) {
  const auto [shape, dtype] = form_of_draw<IsLike>(node);
  return uniform(node.generator(), shape, {node.real("low", 0), node.real("high", 1), dtype});
}

template <bool IsLike> Var drawn_normally(const Node& node) {
  const auto [shape, dtype] = form_of_draw<IsLike>(node);
  return normal(node.generator(), shape, {node.real("mean", 0), node.real("scale", 1), dtype});
}

Var drawn_flags(const Node& node) {
  return cast(bernoulli(node.generator(), node.floating(0)), node.dtype("dtype", node[0].dtype()));
}

Var drawn_classes(const Node& node) {
  const Var& logits = node.floating(0);
  if (logits.rank() != 2) fail("needs logits [batch, classes], not {}", logits.shape());
  const Var repeated =
      broadcast_to(unsqueeze(logits, 1), {extent(logits, 0), node.integer("sample_size", 1), extent(logits, 1)});
  return cast(categorical(node.generator(), repeated), node.dtype("dtype", DType::i32));
}

constexpr Converter random_converters[] = {
    {"Bernoulli", drawn_flags, {setting}, "dtype seed"},
    {"Multinomial", drawn_classes, {setting}, "dtype sample_size seed"},
    {"RandomNormal", drawn_normally<false>, {}, "dtype mean scale seed shape"},
    {"RandomNormalLike", drawn_normally<true>, {sizes}, "dtype mean scale seed"},
    {"RandomUniform", drawn_uniformly<false>, {}, "dtype high low seed shape"},
    {"RandomUniformLike", drawn_uniformly<true>, {sizes}, "dtype high low seed"},
};

}  // namespace

Family onnx_random() { return random_converters; }

}  // namespace lacuna::interop::importing
