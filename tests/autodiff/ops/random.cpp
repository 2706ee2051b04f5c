#include "lacuna/autodiff/random.hpp"

#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/ordering.hpp"
#include "ops/src/random/threefry.hpp"
#include "tests/autodiff/ops/literals.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

constexpr int sample_size = 40000;

// The Kolmogorov-Smirnov distance of a sample from the uniform distribution on [0, 1], times the root of its size.
// A fair sample is above 2 once in 1,500 tries.
double unevenness(const Var& sample) {
  const auto size = static_cast<double>(sample.size());
  const Var expected = cast(arange(sample.size()), DType::f64) / size;
  return max(abs(sort(cast(sample, DType::f64)) - expected)).item() * std::sqrt(size);
}

// Whether the share of each class is within four standard deviations of its probability.
bool has_shares(const Var& classes, const List& probabilities) {
  const Var expected = reals(probabilities);
  const Var shares = mean(one_hot(classes, probabilities.size(), DType::f64), 0);
  return max(abs(shares - expected) - 4 * sqrt(expected * (1 - expected) / classes.size())).item() <= 0;
}

}  // namespace

TEST_CASE("Threefry gives its published test vectors") {
  using kernels::WordPair;
  CHECK(kernels::threefry(WordPair{0, 0}, WordPair{0, 0}) == WordPair{0x6b200159, 0x99ba4efe});
  CHECK(kernels::threefry(WordPair{0x13198a2e, 0x03707344}, WordPair{0x243f6a88, 0x85a308d3}) ==
        WordPair{0xc4923a9c, 0x483df7a0});
}

TEST_CASE("a uniform value is the top bits of Threefry at its position") {
  Rng rng{7};
  uniform(rng, 1);
  const std::uint64_t key = kernels::threefry(7, 1);
  const List values = listed(uniform(rng, 300, {.dtype = DType::f64}));
  for (const int i : {0, 1, 127, 128, 299}) CHECK(values[i] == std::ldexp(kernels::threefry(key, i) >> 11, -53));
}

TEST_CASE("draws have the same bits on any number of threads and, if uniform, on any instruction set") {
  const auto draws = [] {
    Rng rng{1};
    return std::array{uniform(rng, 70001, {.low = -3, .high = 0.7}).value(),
                      uniform(rng, 70001, {.low = -3, .high = 0.7, .dtype = DType::f64}).value(),
                      random_integers(rng, 70001, -5, 1000).value(), normal(rng, 70001).value()};
  };
  const auto first = with_threads(1, draws);
  const auto threaded = with_threads(3, draws);
  for (int i = 0; i < 4; ++i) CHECK(same_bits(threaded[i], first[i]));
  on_each_instruction_set([&] {
    const auto here = draws();
    for (int i = 0; i < 3; ++i) CHECK(same_bits(here[i], first[i]));
    CHECK(max(abs(here[3] - first[3])).item() < 1e-5);
  });
}

TEST_CASE("restoring the state repeats the draws, and copies share it") {
  Rng rng{1};
  const Var first = normal(rng, 5);
  const Tensor saved = rng.state().value();
  CHECK(listed(saved) == List{1, 1});
  Rng copy = rng;
  const Var second = normal(copy, 5);
  CHECK(listed(second) != listed(first));
  CHECK(listed(normal(rng, 5)) != listed(second));
  rng.state().assign(saved);
  CHECK(listed(normal(rng, 5)) == listed(second));
}

TEST_CASE("a derived generator depends on the seed and the label alone") {
  const auto draw = [](Rng rng) { return listed(uniform(rng, 4)); };
  Rng used{1};
  uniform(used, 1);
  CHECK(draw(used.derive("ab")) == draw(Rng{1}.derive("ab")));
  CHECK(used.derive(3).state().name() == "rng.3");
  std::vector<List> all;
  for (const Rng& rng : {Rng{1}, Rng{2}, used.derive(""), used.derive("ab"), used.derive("ba"), used.derive(0),
                         used.derive("a").derive("b"), Rng{2}.derive("ab")}) {
    const List values = draw(rng);
    CHECK(std::ranges::count(all, values) == 0);
    all.push_back(values);
  }
}

TEST_CASE("uniform and normal values have their distributions, and neighbours are unrelated") {
  Rng rng{1};
  for (const DType dtype : {DType::f32, DType::f64}) {
    CHECK(unevenness((uniform(rng, sample_size, {.low = -1, .high = 3, .dtype = dtype}) + 1) / 4) < 2);
    const Var z = (normal(rng, sample_size, {.mean = 5, .stddev = 2, .dtype = dtype}) - 5) / 2;
    CHECK(unevenness((1 + erf(z / std::sqrt(2.0))) / 2) < 2);
    for (const int lag : {1, 64, 128, 256}) {
      const Var excess = square(z) - 1;
      CHECK(std::abs(mean(z(Slice{lag}) * z(Slice{0, -lag})).item()) < 4 / std::sqrt(sample_size));
      CHECK(std::abs(mean(excess(Slice{lag}) * excess(Slice{0, -lag})).item()) < 8 / std::sqrt(sample_size));
    }
  }
}

TEST_CASE("a uniform value never rounds up to its bound") {
  Rng rng{1};
  CHECK(max(uniform(rng, 1000, {.low = 0x1p24, .high = 0x1p24 + 4})).item() == 0x1p24 + 2);
}

TEST_CASE("integers, booleans and permutations are drawn evenly") {
  Rng rng{1};
  CHECK(has_shares(random_integers(rng, sample_size, -1, 2) + 1, {1 / 3.0, 1 / 3.0, 1 / 3.0}));
  using Limits = std::numeric_limits<std::int64_t>;
  CHECK(unevenness(cast(random_integers(rng, sample_size, Limits::min(), Limits::max()), DType::f64) / 0x1p64 + 0.5) <
        2);
  CHECK(has_shares(cast(bernoulli(rng, sample_size, 0.3), DType::i64), {0.7, 0.3}));
  CHECK(listed(bernoulli(rng, with_gaps(reals({0, 1, gap})))) == List{0, 1, gap});

  CHECK(listed(sort(permutation(rng, 100))) == listed(arange(100)));
  std::vector<Var> firsts(2000);
  for (Var& first : firsts) first = permutation(rng, 4)(0);
  CHECK(has_shares(stack(firsts), {0.25, 0.25, 0.25, 0.25}));
}

TEST_CASE("categorical follows the softmax of the valid logits, however large") {
  Rng rng{1};
  const auto repeated = [](const List& logits) { return broadcast_to(reals(logits), {sample_size, logits.size()}); };
  CHECK(has_shares(categorical(rng, repeated({0, -inf, std::log(3.0)})), {0.25, 0, 0.75}));
  CHECK(has_shares(categorical(rng, repeated({1e30, 1e30})), {0.5, 0.5}));
  CHECK(has_shares(categorical(rng, with_gaps(repeated({-1e4, gap, -1e4}))).fill(1), {0.5, 0, 0.5}));
  CHECK(listed(categorical(rng, with_gaps(reals({gap, gap, gap, 0}, {2, 2})))) == List{gap, 1});
}

TEST_CASE("a draw that is refused leaves the generator where it was") {
  Rng rng{1};
  CHECK_FAILS("[2, 1) is not a finite range", uniform(rng, 3, {.low = 2}));
  CHECK_FAILS("is not a finite range", uniform(rng, 3, {.high = inf}));
  CHECK_FAILS("uniform: needs f32 or f64", uniform(rng, 3, {.dtype = DType::i64}));
  CHECK_FAILS("needs f32 or f64", normal(rng, 3, {.dtype = DType::i64}));
  CHECK_FAILS("stddev", normal(rng, 3, {.stddev = -1}));
  CHECK_FAILS("probability 1.5", bernoulli(rng, 3, 1.5));
  CHECK_FAILS("holds no integer", random_integers(rng, 3, 4, 4));
  CHECK_FAILS("the count is -1", permutation(rng, -1));
  CHECK_FAILS("-2", uniform(rng, {3, -2}));
  CHECK(listed(rng.state().value()) == List{1, 0});
}

}  // namespace lacuna::test
