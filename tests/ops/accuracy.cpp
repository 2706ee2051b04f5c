// The math functions against the C library's in a wider type, over every magnitude and on special values.
#include <bit>
#include <cmath>
#include <numbers>

#include "tests/ops/mapped.hpp"
#include "tests/support/instruction_sets.hpp"

namespace lacuna::test {
namespace {

using Wide = long double;

constexpr Wide allowed_ulps = 4;
constexpr int samples = 8192;

struct Bound {
  std::string name;
  Function function;
  Wide (*exact)(Wide);
  // Below this input the function is a vanishing tail that magnifies its input's rounding, or it crosses zero.
  // Errors there are measured in ulps of `tail_scale`, which makes the bound absolute.
  Wide tail_end = -HUGE_VALL;
  Wide tail_scale = 0;
};

Wide times(Wide a, Wide b) { return a == 0 || b == 0 ? 0 : a * b; }
Wide sigmoid(Wide x) { return 1 / (1 + std::exp(-x)); }
Wide normal_cdf(Wide x) { return std::erfc(-x / std::numbers::sqrt2_v<Wide>) / 2; }
Wide gelu_gate(Wide x) { return sigmoid(std::sqrt(8 / std::numbers::pi_v<Wide>) * (x + 0.044715L * x * x * x)); }

const Bound bounds[] = {
    {"sqrt", Function::sqrt, std::sqrt},
    {"rsqrt", Function::rsqrt, [](Wide x) { return 1 / std::sqrt(x); }},
    {"reciprocal", Function::reciprocal, [](Wide x) { return 1 / x; }},
    {"exp", Function::exp, std::exp},
    {"expm1", Function::expm1, std::expm1},
    {"log", Function::log, std::log},
    {"log1p", Function::log1p, std::log1p},
    {"sin", Function::sin, std::sin},
    {"cos", Function::cos, std::cos},
    {"tan", Function::tan, std::tan},
    {"asin", Function::asin, std::asin},
    {"acos", Function::acos, std::acos},
    {"atan", Function::atan, std::atan},
    {"tanh", Function::tanh, std::tanh},
    {"erf", Function::erf, std::erf},
    {"sigmoid", Function::sigmoid, sigmoid},
    {"softplus", Function::softplus, [](Wide x) { return x > 100 ? x : std::log1p(std::exp(x)); }},
    {"elu", Function::elu, [](Wide x) { return x > 0 ? x : std::expm1(x); }},
    {"silu", Function::silu, [](Wide x) { return times(x, sigmoid(x)); }, -87, 0x1p-119},
    {"gelu", Function::gelu, [](Wide x) { return times(x, normal_cdf(x)); }, -0.5, 0.25},
    {"gelu_tanh", Function::gelu_tanh, [](Wide x) { return times(x, gelu_gate(x)); }, -0.5, 0.25},
};

template <class T> std::vector<T> inputs() {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  std::vector<T> values;
  const auto add_around = [&](Wide centre) {
    for (const T x : {static_cast<T>(centre), static_cast<T>(-centre)}) {
      values.insert(values.end(), {x, std::nextafter(x, Limits::infinity()), std::nextafter(x, -Limits::infinity())});
    }
  };
  for (const T x : {T{0}, T{0.5}, T{1}, Limits::min(), Limits::max(), Limits::quiet_NaN()}) add_around(x);
  for (const T x : {Limits::denorm_min(), Limits::min(), Limits::max()}) add_around(std::log(Wide{x}));
  // The zeros of the sine and cosine, where reducing the argument cancels the most.
  for (int turn = 1; turn < 30'000; turn += 1 + turn * 64 / samples) add_around(turn * std::numbers::pi_v<Wide> / 2);
  std::mt19937_64 engine(1);
  for (int i = 0; i < samples; ++i) {
    values.push_back(std::bit_cast<T>(static_cast<Bits>(engine())));
    for (const T reach : {1, 8, sizeof(T) == 4 ? 110 : 750}) {
      values.push_back(static_cast<T>(std::uniform_real_distribution<double>(-reach, reach)(engine)));
    }
  }
  return values;
}

template <class T> Wide error_in_ulps(T actual, Wide exact, Wide least_scale) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (actual == rounded || (std::isnan(actual) && std::isnan(rounded))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(rounded)) return HUGE_VALL;
  const int exponent = std::ilogb(std::max({std::abs(exact), least_scale, Wide{Limits::min()}}));
  return std::abs(actual - exact) / std::ldexp(Wide{Limits::epsilon()}, exponent);
}

TEST_CASE_TEMPLATE("math functions are within 4 ulp on every instruction set", T, float, double) {
  const std::vector<T> x = inputs<T>();
  const Tensor operand = Tensor::from(x, {x.size()});
  for (const Bound& bound : bounds) {
    std::vector<Wide> exact(x.size());
    std::ranges::transform(x, exact.begin(), bound.exact);
    on_each_instruction_set([&] {
      const std::vector<T> actual = mapped(bound.function, {operand}, dtype_of<T>).template to_vector<T>();
      Wide worst = 0;
      T worst_input = 0;
      for (std::size_t i = 0; i < x.size(); ++i) {
        const Wide error = error_in_ulps(actual[i], exact[i], x[i] < bound.tail_end ? bound.tail_scale : 0);
        if (error > worst) worst = error, worst_input = x[i];
      }
      CHECK_MESSAGE(worst <= allowed_ulps, fmt::format("{}({})", bound.name, worst_input));
    });
  }
}

TEST_CASE("odd functions keep the sign of zero") {
  on_each_instruction_set([] {
    for (const DType dtype : {DType::f32, DType::f64}) {
      const Tensor zeros = tensor_of({0.0, -0.0}, {2}, dtype);
      for (const Function function : {Function::sqrt, Function::tan, Function::asin, Function::atan, Function::tanh,
                                      Function::erf, Function::round}) {
        CAPTURE(function);
        CHECK(same_bits(mapped(function, {zeros}, dtype), zeros));
      }
    }
  });
}

}  // namespace
}  // namespace lacuna::test
