#include <random>

#include "lacuna/autodiff/indexing.hpp"
#include "lacuna/autodiff/neural.hpp"
#include "lacuna/autodiff/products.hpp"
#include "lacuna/autodiff/shapes.hpp"
#include "lacuna/autodiff/statistics.hpp"
#include "tests/op_table/checks.hpp"
#include "tests/op_table/each_row.hpp"
#include "tests/support/sanitizers.hpp"

// Ops that are each right can still be wrong together: in a shared operand, a broadcast mask, or a fused plan.
namespace lacuna::op_table {
namespace {

constexpr ReduceOptions kept{.keep_dims = true};

/// Every value of a program is [batch, 4].
template <class X> struct StepOperands {
  const X& a;
  const X& b;
  const Var& weight;  // [4, 4]
  const Var& bias;    // [4]
  int axis;
};

Var filled(const Var& x, const Var& /*replacement*/) { return x; }
Var filled(const Masked& x, const Var& replacement) { return x.fill(replacement); }

/// Each keeps its result near the size of its operands, so that differences stay accurate through a long program.
template <class X> const std::vector<X (*)(const StepOperands<X>&)>& steps() {
  using In = const StepOperands<X>&;
  static const std::vector<X (*)(In)> table{
      [](In x) { return (x.a + x.b) / 2; },
      [](In x) { return x.bias - x.a; },
      [](In x) { return tanh(x.a) * x.b; },
      [](In x) { return x.a / (1 + square(x.b)); },
      [](In x) { return x.bias / exp(sigmoid(x.a)); },
      [](In x) { return maximum(x.a, x.b - 0.125); },
      [](In x) { return where(greater(x.a, 0.375), log(x.a), x.b); },
      [](In x) { return clip(x.a, -0.875, 1.125); },
      [](In x) { return pow(1 + sigmoid(x.a), sin(x.b)); },
      [](In x) { return atan2(x.a, 2 + cos(x.b)); },
      [](In x) { return sqrt(0.25 + softplus(x.a)); },
      [](In x) { return gelu(x.a) - relu(x.b + 0.3125); },
      [](In x) { return silu(x.a) * erf(x.bias); },
      [](In x) { return X(elu(filled(x.a, x.bias))); },
      [](In x) { return x.b - mean(x.a, x.axis, kept); },
      [](In x) { return x.b + sum(x.a, x.axis, {.keep_dims = true, .missing = Missing::propagate}) / 4; },
      [](In x) { return tanh(x.a) * max(x.b, x.axis, kept); },
      [](In x) { return x.a - logsumexp(x.b, x.axis, kept); },
      [](In x) { return x.a / (1 + norm2(x.b + x.bias, 1, kept)); },
      [](In x) { return x.a * rsqrt(1 + variance(x.b, x.axis, {.keep_dims = true})); },
      [](In x) { return x.a * prod(cos(x.b), x.axis, kept); },
      [](In x) { return cumsum(x.a, x.axis) / 2; },
      [](In x) { return softmax(x.a, x.axis) + x.b; },
      [](In x) { return log_softmax(x.a, x.axis) / 2; },
      [](In x) { return matmul(x.a, x.weight); },
      [](In x) { return linear(x.a, x.weight, x.bias); },
      [](In x) { return matmul(tanh(matmul(x.a, transpose(x.b)) / 4), x.a) / 2; },
      [](In x) { return flip(x.a, x.axis); },
      [](In x) { return reshape(transpose(x.a), shape_of(x.b)); },
      [](In x) {
        return concat(std::vector<X>{x.a(ellipsis, Slice{1}), x.b(ellipsis, Slice{0, 1})}, 1);
      },
      [](In x) {
        return tile(split(x.a, 2, 1)[x.axis], {1, 2});
      },
      [](In x) {
        return mean(stack(std::vector<X>{x.a, x.b}, x.axis), x.axis);
      },
      [](In x) {
        return take(x.a, Tensor::from<std::int64_t>({3, 0, 0, -2}, {4}), 1);
      },
      [](In x) {
        return pad(x.a(ellipsis, Slice{1, -1}), {{2, 0}}, 0.5);
      },
  };
  return table;
}

template <class X> Results run_program(unsigned seed, const Arguments<X>& x) {
  std::mt19937 engine(seed);
  std::vector<X> values{x[0], x[1]};
  for (auto left = 3 + engine() % 8; left > 0; --left) {
    const auto step = steps<X>()[engine() % steps<X>().size()];
    // The newest value is always an operand, so no step is dead.
    const X& newest = values.back();
    const X& other = values[engine() % values.size()];
    const bool swapped = engine() % 2 == 0;
    const auto axis = static_cast<int>(engine() % 2);
    X result = step({swapped ? other : newest, swapped ? newest : other, x.plain(2), x.plain(3), axis});
    values.push_back(swapped ? (result + newest) / 2 : result);
  }
  return {values.back(), mean(square(values.back() - x[0]))};
}

std::vector<Row> programs(int count = 150) {
  std::vector<Row> rows;
  for (int seed = 0; seed < test::turns(count); ++seed) {
    rows.push_back({"program " + std::to_string(seed),
                    {real({3, 4}), real({3, 4}), real({4, 4}, -0.5, 0.5).fixed().plain(), real({4}).fixed().plain()},
                    both([seed](const auto& x) { return run_program(seed, x); })});
  }
  return rows;
}

TEST_CASE("random programs agree with central differences") { check_each(programs(), check_derivatives); }
TEST_CASE("hidden entries change no bit of a random program") { check_each(programs(), check_hidden_entries); }
TEST_CASE("compiled random programs give the eager results") { check_each(programs(), check_compiled); }
TEST_CASE("saved random programs give the eager results") { check_each(programs(30), check_saved_graph); }

}  // namespace
}  // namespace lacuna::op_table
