// Compiled functions on values that are large enough to go a block of rows at a time.
#include "core/src/pool.hpp"
#include "lacuna/autodiff/compile.hpp"
#include "lacuna/autodiff/creation.hpp"
#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/slicing.hpp"
#include "lacuna/autodiff/spatial.hpp"
#include "tests/autodiff/values.hpp"
#include "tests/support/heap.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

// A prime number of rows, so that the last block is short.
const Shape blocked_loop_shape{67, 40, 32};

Var shuffled(std::int64_t count) { return mod(arange(count) * 7 + 3, count); }

Var random_move(std::mt19937& random, const Var& x, const Var& other) {
  switch (random() % 14) {
    case 0:
      return tanh(x) * other;
    case 1:
      return x - other;
    case 2:
      return take(x, shuffled(40), 1);
    case 3:
      return take(x, shuffled(67), 0);
    case 4:
      return x + sum(other, -1, {.keep_dims = true}) / 32;
    case 5:
      return x + sum(other, 0) / 67;
    case 6:
      return flip(x, 0) + other;
    case 7:
      return flip(x, 2) - other;
    case 8:
      return update_slice(x, {Slice{}, Slice{1}}, other(Slice{}, Slice{0, -1}));
    case 9:
      return update_slice(x, {Slice{1}}, other(Slice{0, -1}));
    case 10:
      return x * other(5);
    case 11:
      return reshape(sin(reshape(x, {40, 67, 32})), blocked_loop_shape);
    case 12:
      return x + max_pool2d(other, 3, {.stride = 1, .padding = 1});
    default:
      return update_slice(x, {ellipsis, 3}, other(0, ellipsis, 4));
  }
}

TEST_CASE("random programs on large values give the eager bits, on one thread and two") {
  const Var input = random_tensor(blocked_loop_shape, DType::f32, 1);
  for (unsigned seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    const auto program = [seed](const Var& x) {
      std::mt19937 random(seed);
      std::vector<Var> values{track(x)};
      for (int i = 0; i < 8; ++i)
        values.push_back(random_move(random, values.back(), values[random() % values.size()]));
      return std::vector{detach(values[random() % values.size()]), grad(sum(square(values.back())), values[0])};
    };
    auto compiled = compile(program);
    const std::vector<Var> eager = program(input);
    for (const int threads : {1, 2}) {
      const std::vector<Var> results = with_threads(threads, [&] { return compiled(input); });
      for (std::size_t i = 0; i < eager.size(); ++i) CHECK(same_bits(results[i].value(), eager[i].value()));
    }
  }
}

TEST_CASE("relu's gradient is taken on the small side of a max pool, with the eager bits") {
  const Var gaps = random_tensor({3, 9, 8}, DType::f32, 2);
  const Var input = where(greater(gaps, 0.9), NAN, round(2 * random_tensor({3, 9, 8}, DType::f32, 1)));
  for (const int stride : {1, 2, 3}) {
    const auto program = [stride](const Var& x) {
      const Var tracked = track(x);
      return grad(sum(sin(max_pool2d(relu(tracked), 3, {.stride = stride, .padding = 1}))), tracked);
    };
    auto compiled = compile(program);
    CHECK(same_bits(compiled(input).value(), program(input).value()));
    CHECK(compiled.profile(input).steps.back().op == "add_at_positions");
  }
}

TEST_CASE("what passes between the stages of a blocked loop takes no room in the arena, and nothing from the heap") {
  const Var x = random_tensor(blocked_loop_shape, DType::f32, 1);
  const Var order = shuffled(40);
  auto compiled = compile([&](const Var& rows) { return sum(take(tanh(rows), order, 1) * rows, -1); });
  CHECK(compiled.profile(x).arena_bytes == 0);
  for (int i = 0; i < 3; ++i) compiled(x);
  const std::int64_t before = heap_use().calls;
  compiled(x);
  CHECK((heap_use().calls == before || !detail::pool_reuses_blocks));
}

TEST_CASE("a bad index in a late block is an error that names it") {
  const Var table = random_tensor({100, 32}, DType::f32, 1);
  auto compiled = compile([&](const Var& rows) { return sum(tanh(take(table, rows, 0)), -1); });
  CHECK_FAILS("100", compiled(arange(5000) / 49));
}

}  // namespace
}  // namespace lacuna::test
