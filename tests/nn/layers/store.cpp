#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "lacuna/nn/layers.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/scratch_folder.hpp"

namespace lacuna::test {
namespace {

using namespace nn;
using Names = std::vector<std::string>;

template <class Cell> Names names_of(const std::vector<Cell>& cells) {
  Names names;
  for (const Cell& cell : cells) names.push_back(cell.name());
  return names;
}

Names names_of(const NamedTensors& tensors) {
  Names names;
  for (const auto& entry : tensors) names.push_back(entry.first);
  return names;
}

bool same_tensors(const NamedTensors& a, const NamedTensors& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.first == y.first && same_bits(x.second, y.second); });
}

/// A model with every kind of cell.
struct StoredModel {
  explicit StoredModel(StoreOptions options = {}) : store(options) { store.root().tie(head.weight, tokens.weight); }

  ParameterStore store;
  Embedding tokens{store.root() / "body" / 0, 5, 3};
  BatchNorm norm{store.root() / "body" / 1, 3, {.affine = false}};
  Dropout dropout{store.root() / "body" / 2, 0.5};
  Linear head{store.root() / "bodyguard", 3, 5};
};

Tensor first_value(const Initializer& initializer, const Shape& shape) {
  const ParameterStore store({.dtype = DType::f64});
  return store.root().parameter("w", shape, initializer).value();
}

TEST_CASE("a store lists each cell once, and its state dict has every name but the generators'") {
  const StoredModel model;
  CHECK(names_of(model.store.parameters()) == Names{"body.0.weight", "bodyguard.bias"});
  CHECK(model.store.parameter_count() == 20);
  CHECK(names_of(model.store.cells()) == Names{"body.0.weight", "body.1.running_mean", "body.1.running_var",
                                               "body.1.num_batches_tracked", "body.2.rng", "bodyguard.bias"});
  CHECK(names_of(model.store.state_dict()) == Names{"body.0.weight", "body.1.num_batches_tracked",
                                                    "body.1.running_mean", "body.1.running_var", "bodyguard.bias",
                                                    "bodyguard.weight"});
  CHECK(model.store.parameter("bodyguard.weight").is(model.tokens.weight));
}

TEST_CASE("first values and random streams depend on the seed and the name alone") {
  const ParameterStore one({.seed = 1}), reordered({.seed = 1}), reseeded({.seed = 2});
  const auto weight = [](const ParameterStore& store, std::string_view name) {
    return Linear(store.root() / name, 4, 4).weight.value();
  };
  const Tensor a = weight(one, "a");
  CHECK_FALSE(same_bits(a, weight(reordered, "b")));
  CHECK(same_bits(a, weight(reordered, "a")));
  CHECK_FALSE(same_bits(a, weight(reseeded, "a")));

  const auto draw = [](const ParameterStore& store, std::string_view name) {
    Rng rng = store.root().rng(name);
    return uniform(rng, {8}).value();
  };
  const Tensor noise = draw(one, "noise");
  CHECK_FALSE(same_bits(noise, draw(reordered, "other")));
  CHECK(same_bits(noise, draw(reordered, "noise")));
  CHECK_FALSE(same_bits(noise, draw(reseeded, "noise")));
}

TEST_CASE("freezing a scope stops the gradients within it and no others") {
  const ParameterStore store;
  const Linear inner(store.root() / "body" / "inner", 2, 2), outer(store.root() / "bodyguard", 2, 1);
  const auto gradients = [&] { return backward(sum(outer(inner(Tensor::full({2}, 1))))); };
  (store.root() / "body").set_frozen(true);
  CHECK_FALSE(gradients().contains(inner.weight));
  CHECK(gradients().contains(outer.weight));
  store.root().set_frozen(false);
  CHECK(gradients().contains(inner.weight));
  CHECK_FAILS("the scope \"bod\" has no parameters", (store.root() / "bod").set_frozen(true));
}

TEST_CASE("a saved state dict loads into another store, of either precision") {
  const ScratchFolder folder;
  const StoredModel saved({.seed = 1});
  saved.norm(random_tensor({4, 3}, DType::f32, 1), Mode::training);
  saved.store.save(folder / "model.safetensors");

  StoredModel same({.seed = 2}), wider({.dtype = DType::f64});
  same.store.load(folder / "model.safetensors");
  CHECK(same_tensors(same.store.state_dict(), saved.store.state_dict()));
  wider.store.load(folder / "model.safetensors");
  CHECK(wider.head.weight.dtype() == DType::f64);
  check_close(wider.head.weight, saved.tokens.weight, 0);
  CHECK(wider.norm.num_batches_tracked.value().item() == 1);
  CHECK_FAILS("model.safetensors: the tensors do not match", ParameterStore().load(folder / "model.safetensors"));
}

TEST_CASE("a mismatch lists every name at fault and changes nothing") {
  StoredModel model;
  const NamedTensors before = model.store.state_dict();
  NamedTensors tensors = StoredModel({.seed = 1}).store.state_dict();
  tensors.erase("body.1.running_mean");
  tensors.erase("body.1.running_var");
  tensors["bodyguard.weight"] = Tensor::zeros({5, 3});
  tensors["bodyguard.bias"] = Tensor::zeros({6});
  tensors["body.1.num_batches_tracked"] = Tensor::zeros({});
  tensors["spare"] = tensors["body.2.rng"] = Tensor::zeros({2}, DType::i64);
  CHECK_THROWS_WITH_AS(model.store.load_state_dict(tensors),
                       R"(the tensors do not match the model, so nothing was loaded:
  wrong shape or dtype: "body.1.num_batches_tracked" is f32[], not i64[]
  tied but different: "body.0.weight" and "bodyguard.weight"
  wrong shape or dtype: "bodyguard.bias" is f32[6], not f32[5]
  missing: "body.1.running_mean"
  missing: "body.1.running_var"
  extra: "body.2.rng"
  extra: "spare")",
                       Error);
  CHECK(same_tensors(model.store.state_dict(), before));
}

TEST_CASE("a load may be partial on request, and one of a tied parameter's names is always enough") {
  StoredModel model;
  const Tensor ones = Tensor::full({5, 3}, 1);
  NamedTensors tensors = model.store.state_dict();
  tensors.erase("body.0.weight");
  tensors["bodyguard.weight"] = ones;
  model.store.load_state_dict(tensors);
  CHECK(same_bits(model.tokens.weight.value(), ones));

  const NamedTensors partial{{"bodyguard.bias", Tensor::zeros({5})}, {"spare", ones}};
  CHECK_FAILS("extra: \"spare\"", model.store.load_state_dict(partial, {.allow_missing = true}));
  CHECK_FAILS("missing: \"body.0.weight\"", model.store.load_state_dict(partial, {.allow_extra = true}));
  model.store.load_state_dict(partial, {.allow_missing = true, .allow_extra = true});
  check_values(*model.head.bias, {0, 0, 0, 0, 0});
  CHECK(same_bits(model.tokens.weight.value(), ones));
}

TEST_CASE("a partial load in which no name matches is refused") {
  ParameterStore store;
  store.root().parameter("weight", {}, init::constant(0));
  CHECK_FAILS(
      R"(the model has "weight" and the like, and the tensors "module.weight")",
      store.load_state_dict({{"module.weight", Tensor::zeros({})}}, {.allow_missing = true, .allow_extra = true}));
}

TEST_CASE("a store refuses bad names, ties and first values") {
  StoredModel model;
  const Scope root = model.store.root();
  CHECK_FAILS("f32 or f64, not i32", ParameterStore({.dtype = DType::i32}));
  CHECK_FAILS("already has a cell \"body.0.weight\"", Linear(root / "body.0", 3, 5));
  for (const char* name : {"", ".a", "a.", "a..b"}) CHECK_FAILS("may be empty", root / name);
  CHECK_FAILS("no parameter \"body.1.running_mean\"", model.store.parameter("body.1.running_mean"));
  CHECK_FAILS("initialising \"v\": this initialiser is for a weight", root.parameter("v", {3}, init::he_normal()));
  CHECK_FAILS("the initialiser is empty", root.parameter("v", {3}, nullptr));
  const Initializer scalar = [](Rng&, const Shape&, DType) { return Tensor::zeros({}); };
  CHECK_FAILS("gave f32[], not f32[3]", root.parameter("v", {3}, scalar));

  Linear wide(root / "wide", 4, 5), twin(root / "twin", 3, 5);
  CHECK_FAILS("their shapes differ", root.tie(wide.weight, twin.weight));
  CHECK_FAILS("it is shared already", root.tie(model.tokens.weight, twin.weight));
  CHECK_FAILS("is not one of this store's", root.tie(twin.weight, StoredModel().tokens.weight));
  CHECK_FAILS("is not one of this store's", root.initialize(StoredModel().tokens.weight, init::constant(0)));
}

TEST_CASE("Glorot and He initialisers have the variance that their fans give") {
  const Shape shape{60, 20, 3, 3};
  const auto check = [&](const Initializer& initializer, double wanted, bool is_uniform) {
    const Tensor weight = first_value(initializer, shape);
    CHECK(mean(square(weight)).item() / wanted == doctest::Approx(1).epsilon(0.025));
    CHECK(std::abs(mean(weight).item()) < 0.05 * std::sqrt(wanted));
    CHECK((norm_max(weight).item() <= std::sqrt(3 * wanted)) == is_uniform);
  };
  check(init::glorot_uniform(), 2.0 / 720, true);
  check(init::glorot_normal(2), 8.0 / 720, false);
  check(init::he_uniform(), 2.0 / 180, true);
  check(init::he_normal(0.5), 1.6 / 180, false);
}

TEST_CASE("the orthogonal initialiser gives orthonormal rows or columns") {
  for (const Shape& shape : {Shape{40, 40}, Shape{3, 2, 4}, Shape{9, 4}}) {
    const Var matrix = flatten(first_value(init::orthogonal(2), shape), 1);
    const Var rows = matrix.shape()[0] <= matrix.shape()[1] ? matrix : transpose(matrix);
    const std::int64_t count = rows.shape()[0];
    const Var identity = cast(equal(counting({count, 1}), counting({count})), DType::f64);
    check_close(matmul(rows, transpose(rows)), 4 * identity, 1e-14);
  }
}

}  // namespace
}  // namespace lacuna::test
