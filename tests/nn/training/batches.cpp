#include "lacuna/nn/batches.hpp"

#include "lacuna/autodiff/backward.hpp"
#include "lacuna/autodiff/reductions.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "tests/support/compare.hpp"

namespace lacuna::test {
namespace {

using Numbers = std::vector<double>;

Numbers numbers_of(const Var& x) { return x.value().to_vector<double>(); }

Numbers order_of(const nn::Batches& batches) {
  std::vector<Var> parts;
  for (const nn::Dataset& batch : batches) parts.push_back(batch.plain(0));
  return numbers_of(concat(parts));
}

Numbers sorted(Numbers numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace

TEST_CASE("a pass holds each sample once, in an order that its seed and number fix") {
  const nn::Dataset data(counting({50}));
  const Numbers order = order_of(nn::Batches(data, {.size = 8, .seed = 1}));
  CHECK(sorted(order) == numbers_of(data.plain(0)));
  CHECK(order != sorted(order));
  CHECK(order == order_of(nn::Batches(data, {.size = 7, .seed = 1})));
  CHECK(order != order_of(nn::Batches(data, {.size = 8, .seed = 2})));
  CHECK(order != order_of(nn::Batches(data, {.size = 8, .seed = 1}, 1)));
  CHECK(sorted(order) == order_of(nn::Batches(data, {.size = 8, .shuffle = false})));
}

TEST_CASE("the last batch is short unless it is dropped") {
  const nn::Dataset data(counting({10}));
  CHECK(nn::Batches(data, {.size = 4}).count() == 3);
  CHECK(nn::Batches(data, {.size = 4})[2].size() == 2);
  CHECK(nn::Batches(data, {.size = 4, .drop_last = true}).count() == 2);
  CHECK(nn::Batches(data, {.size = 5}).count() == 2);
  CHECK(nn::Batches(data, {.size = std::numeric_limits<std::int64_t>::max()})[0].size() == 10);
  CHECK(nn::Batches(data.slice({0, 0})).count() == 0);
}

TEST_CASE("columns, masks and axis names move together") {
  const Var ids = counting({6});
  const Masked by_sample = Masked(counting({6, 2}), unsqueeze(less(ids, 3), 1)).rename({"sample", "feature"});
  const Masked by_feature(counting({6, 2}), Tensor::from<bool>({false, true}, {2}));
  for (const nn::Dataset& batch : nn::Batches(nn::Dataset(ids, by_sample, by_feature), {.size = 4})) {
    const Var id = batch.plain(0);
    check_close(batch.masked(1).fill(-1)(Slice{}, 0), where(less(id, 3), 2 * id, -1));
    check_close(sum(batch.masked(2), 1).zero_filled(), 2 * id + 1);
    CHECK(batch.masked(1).axis_names() == by_sample.axis_names());
  }
}

TEST_CASE("shards hold each sample of a batch once, and may be empty") {
  const nn::Batches batches(nn::Dataset(counting({10})), {.size = 8});
  for (const std::int64_t index : {0, 1}) {
    std::vector<Var> shards;
    for (const int part : {0, 1, 2}) shards.push_back(batches.shard(index, part, 3).plain(0));
    check_close(concat(shards), batches[index].plain(0));
  }
  CHECK(batches.shard(1, 0, 3).size() == 0);
}

TEST_CASE("a split shares out the samples at random") {
  const nn::Dataset data(counting({20}));
  const auto parts = data.split(0.75, 3);
  CHECK(parts.first.size() == 15);
  CHECK(sorted(numbers_of(concat({parts.first.plain(0), parts.second.plain(0)}))) == numbers_of(data.plain(0)));
  CHECK(numbers_of(parts.second.plain(0)) == numbers_of(data.split(0.75, 3).second.plain(0)));
  CHECK(numbers_of(parts.second.plain(0)) != numbers_of(data.split(0.75, 4).second.plain(0)));
}

TEST_CASE("bad data and batches are refused") {
  const nn::Dataset data(mask_nan(Tensor::zeros({4, 2})));
  CHECK_FAILS("column 1 is [3] and column 0 is [4, 2]", nn::Dataset(Tensor::zeros({4, 2}), Tensor::zeros({3})));
  CHECK_FAILS("column 0 is a scalar", nn::Dataset(Tensor::zeros({})));
  CHECK_FAILS("at least one column", nn::Dataset(std::vector<Masked>()));
  CHECK_FAILS("column 0 has a mask", data.plain(0));
  CHECK_FAILS("no column 1 among 1", data.masked(1));
  CHECK_FAILS("from 0 to 1, not 80", data.split(80));
  CHECK_FAILS("size must be above 0, not 0", nn::Batches(data, {.size = 0}));
  CHECK_FAILS("no batch 1 among 1", nn::Batches(data)[1]);
}

TEST_CASE("ragged sequences are padded with hidden steps") {
  const std::vector<Tensor> sequences{tensor_of({1, 2}, {1, 2}), Tensor::zeros({0, 2}),
                                      tensor_of({3, 4, 5, 6}, {2, 2})};
  check_close(nn::pad_sequences(sequences).fill(9), tensor_of({1, 2, 9, 9, 9, 9, 9, 9, 3, 4, 5, 6}, {3, 2, 2}));
  check_close(nn::pad_sequences(sequences, {.length = 1}).fill(9), tensor_of({1, 2, 9, 9, 3, 4}, {3, 1, 2}));
  check_values(nn::pad_sequences(std::vector{Tensor::zeros({0})}, {.length = 2}).fill(9), {9, 9});
  CHECK_FAILS("no sequences", nn::pad_sequences(std::vector<Var>()));
  CHECK_FAILS("pad_sequences: ", nn::pad_sequences(std::vector{Tensor::zeros({1, 2}), Tensor::zeros({1, 3})}));
}

TEST_CASE("padding keeps gaps and passes gradients") {
  const Var first = track(tensor_of({1, nan, 3}, {3}));
  const Masked padded = nn::pad_sequences({mask_nan(first), Masked(tensor_of({4}, {1}))});
  check_values(padded.fill(9), {1, 9, 3, 4, 9, 9});
  check_values(grad(sum(square(padded)), first), {2, 0, 6});
}

TEST_CASE("a standardiser ignores hidden entries, and leaves a constant or absent feature unscaled") {
  const Masked x = mask_nan(tensor_of({1, 0.1, nan, nan, 0.1, nan, 5, 0.1, nan}, {3, 3}));
  const nn::ParameterStore store;
  nn::Standardizer standard(store.root() / "x", {3});
  standard.adapt(x);
  check_values(store.state_dict().at("x.mean"), {3, 0.1, 0});
  check_values(store.state_dict().at("x.scale"), {2, 1, 1});
  check_values(standard(x).fill(9), {-1, 0, 9, 9, 0, 9, 1, 0, 9});
  check_close(standard.inverse(standard(x)).fill(9), x.fill(9), 1e-6);
  CHECK_FAILS("hide it first", standard.adapt(x.fill(nan)));
  CHECK_FAILS("Standardizer: ", standard.adapt(Tensor::zeros({3, 2})));
  CHECK_FAILS("[3] does not broadcast to [2, 1]", standard(Tensor::zeros({2, 1})));
  CHECK_FAILS("[3] does not broadcast to [2, 1]", standard.inverse(Tensor::zeros({2, 1})));
}

TEST_CASE("a standardiser takes huge, tiny and integer features") {
  const nn::ParameterStore store;
  nn::Standardizer standard(store.root(), {2});
  const Tensor x = tensor_of({1e25, 1e-25, 3e25, 3e-25}, {2, 2});
  standard.adapt(x);
  check_values(standard(x), {-1, -1, 1, 1});
  standard.adapt(tensor_of({0, 7, 250, 7}, {2, 2}, DType::u8));
  check_values(standard.mean, {125, 7});
  check_values(standard.scale, {125, 1});
}

TEST_CASE("a feature that varies by rounding alone keeps the scale 1") {
  const nn::ParameterStore store;
  nn::Standardizer standard(store.root(), {4});
  standard.adapt(tensor_of({1000, -1e9, 0, 1000, std::nextafter(1000.0F, 2000.0F), -1e9 - 128, 1e-45, 1000.5}, {2, 4}));
  check_values(standard.scale, {1, 1, 1, 0.25});

  const nn::ParameterStore wide({.dtype = DType::f64});
  nn::Standardizer precise(wide.root(), {2});
  precise.adapt(tensor_of({0.3, 1e9, 0.1 + 0.2, 1e9 + 128}, {2, 2}, DType::f64));
  check_values(precise.scale, {1, 64});
}

TEST_CASE("one real outlier among many rows is no rounding") {
  const nn::ParameterStore store;
  nn::Standardizer standard(store.root(), {1});
  std::vector<double> column(10'001, 1000);
  column[0] += 1.0 / 256;
  standard.adapt(tensor_of(column, {10'001, 1}));
  check_values(Var(standard.scale) * 256 * 10'001, {100});
}

TEST_CASE("a standardiser of channels pools the other axes") {
  const nn::ParameterStore store;
  nn::Standardizer standard(store.root(), {2, 1});
  standard.adapt(tensor_of({0, 0, 10, 30, 2, 2, 10, 30}, {2, 2, 2}));
  check_values(standard.mean, {1, 20});
  check_values(standard.scale, {1, 10});
}

}  // namespace lacuna::test
