// Sums of so many f32 terms that adding them one by one would drift.
#include "lacuna/lacuna.hpp"
#include "tests/autodiff/ops/entries.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

constexpr std::int64_t many = 2'000'000;

// Whether every entry is the sum of `terms` tenths, within 1e-5.
bool is_tenths(const Var& sums, std::int64_t terms) {
  return max(abs(cast(sums, DType::f64) / (0.1 * static_cast<double>(terms)) - 1)).item() < 1e-5;
}

// The gradient of a tenth of each entry of f(x).
Var tenths_through(const VarFunction& f, const Var& x) {
  const Var leaf = track(x);
  return grad(sum(f(leaf) * 0.1), leaf);
}

TEST_CASE("many lookups of one row do not drift") {
  const Var same = zeros({many, 1}, DType::i64);
  const Var table = zeros({3, 2});
  const Var by_take = tenths_through([&](const Var& x) { return take(x, same); }, table);
  CHECK(is_tenths(by_take(0), many));
  CHECK(entries(by_take(Slice{1})) == Entries{0, 0, 0, 0});
  CHECK(is_tenths(tenths_through([&](const Var& x) { return gather_nd(x, same); }, table)(0), many));
  CHECK(is_tenths(tenths_through([&](const Var& x) { return take_along_axis(x, same, 0); }, table)(0), many));
  CHECK(is_tenths(scatter(zeros({1, 1}), same, full({}, 0.1), 0, Combine::add), many));
  const auto edge = [](const Var& x) { return pad(x, {{0, many - 1}}, PadMode::edge); };
  CHECK(is_tenths(tenths_through(edge, zeros({1})), many));
}

TEST_CASE("crowded rows are added as in f64, in batches, past hidden indices and on any number of threads") {
  const auto check_scatter = [](const Shape& table, const Shape& places, const Shape& updates, int axis) {
    const Var drawn = random_tensor(places, DType::i64, 1, 0, 7);
    const Masked indices(drawn * (table[axis] / 7), not_equal(drawn, 3));
    const Var start = random_tensor(table, DType::f32, 2);
    const Var terms = random_tensor(updates, DType::f32, 3);
    const auto added = [&](DType dtype) {
      const Masked sums = scatter(cast(start, dtype), indices, cast(terms, dtype), axis, Combine::add);
      return cast(sums.zero_filled(), DType::f32).value();
    };
    for (const int threads : {1, 2, 3}) {
      CHECK(same_bits(with_threads(threads, [&] { return added(DType::f32); }), added(DType::f64)));
    }
  };
  on_each_instruction_set([&] {
    check_scatter({7, 131}, {3000, 1}, {3000, 131}, 0);
    check_scatter({5, 7, 3}, {5, 3000, 1}, {5, 3000, 3}, 1);
    check_scatter({2, 70'000}, {2, 2000}, {2, 2000}, 1);
  });
}

TEST_CASE("the gradient of a value with many uses does not drift") {
  constexpr int uses = 20'000;
  const auto repeated = [](const VarFunction& use) {
    return [=](const Var& x) {
      Var total = zeros({});
      for (int i = 0; i < uses; ++i) total += use(x);
      return total;
    };
  };
  CHECK(is_tenths(tenths_through(repeated([](const Var& x) { return x; }), zeros({})), uses));
  CHECK(is_tenths(tenths_through(repeated([](const Var& x) { return x(1); }), zeros({200}))(1), uses));
  const auto squares = repeated([](const Var& x) { return 0.05 * square(x); });
  CHECK(is_tenths(hessian([&](const Var& x) { return squares(x + 1); }, ones({})), uses));
}

TEST_CASE("a long product does not drift") {
  CHECK(is_tenths(matmul(ones({3, many}), full({many, 2}, 0.1)), many));
  CHECK(is_tenths(linear(full({2, many}, 0.1), ones({3, many}), full({3}, 0.1 * many)), 2 * many));
  CHECK(is_tenths(tenths_through([](const Var& w) { return linear(ones({many, 2}), w); }, ones({2, 2})), many));
}

TEST_CASE("weights that many images or queries share do not drift") {
  constexpr std::int64_t images = 200'000;
  CHECK(is_tenths(tenths_through(
                      [](const Var& w) {
                        return conv1d(ones({images, 1, 1}), w);
                      },
                      ones({1, 1, 1})),
                  images));
  CHECK(is_tenths(tenths_through(
                      [](const Var& v) {
                        return attention(ones({many, 1}), ones({1, 1}), v);
                      },
                      ones({1, 1})),
                  many));
}

TEST_CASE("wide windows do not drift") {
  constexpr std::int64_t width = 4000;
  CHECK(is_tenths(avg_pool1d(full({100'000}, 0.1), 100'000), 1));
  const auto averages = [](const Var& x) { return avg_pool1d(x, width, {.stride = 1}); };
  CHECK(is_tenths(tenths_through(averages, zeros({2 * width}))(width), 1));
  const auto peaks = [](const Var& x) { return max_pool1d(x, width, {.stride = 1}); };
  CHECK(is_tenths(tenths_through(peaks, cast(equal(arange(2 * width), width), DType::f32))(width), width));
}

TEST_CASE("running sums and the gradients of copies do not drift") {
  CHECK(is_tenths(cumsum(full({many}, 0.1), 0)(-1), many));
  CHECK(is_tenths(tenths_through([](const Var& x) { return upsample1d(x, many); }, zeros({1})), many));
  CHECK(is_tenths(tenths_through([](const Var& x) { return broadcast_to(x, {many, 2}); }, zeros({2})), many));
}

}  // namespace
}  // namespace lacuna::test
