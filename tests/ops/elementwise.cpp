// The element-wise loops against scalar formulas, and `map` on every kind of layout.
#include <cmath>
#include <set>

#include "tests/ops/mapped.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/instruction_sets.hpp"
#include "tests/support/thread_count.hpp"

namespace lacuna::test {
namespace {

using Values = std::vector<double>;
using F = Function;

// One element of each operand.
struct At {
  double a, b, c;
};

struct Row {
  Function function;
  int arity;
  double (*formula)(At);
  bool gives_boolean = false;
};

double chain(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }
double maximum(double a, double b) { return std::isnan(a) || std::isnan(b) ? nan : std::max(a, b); }
double minimum(double a, double b) { return -maximum(-a, -b); }
double truth(bool flag) { return flag ? 1 : 0; }

const std::vector<Row> rows_for_all_numbers{
    {F::abs, 1, [](At x) { return std::abs(x.a); }},
    {F::neg, 1, [](At x) { return -x.a; }},
    {F::square, 1, [](At x) { return x.a * x.a; }},
    {F::relu, 1, [](At x) { return maximum(x.a, 0); }},
    {F::floor, 1, [](At x) { return std::floor(x.a); }},
    {F::ceil, 1, [](At x) { return std::ceil(x.a); }},
    {F::round, 1, [](At x) { return std::nearbyint(x.a); }},
    {F::sign, 1, [](At x) { return std::isnan(x.a) ? nan : truth(x.a > 0) - truth(x.a < 0); }},
    {F::is_nan, 1, [](At x) { return truth(std::isnan(x.a)); }, true},
    {F::is_finite, 1, [](At x) { return truth(std::isfinite(x.a)); }, true},
    {F::add, 2, [](At x) { return x.a + x.b; }},
    {F::sub, 2, [](At x) { return x.a - x.b; }},
    {F::mul, 2, [](At x) { return x.a * x.b; }},
    {F::chain, 2, [](At x) { return chain(x.a, x.b); }},
    {F::maximum, 2, [](At x) { return maximum(x.a, x.b); }},
    {F::minimum, 2, [](At x) { return minimum(x.a, x.b); }},
    {F::equal, 2, [](At x) { return truth(x.a == x.b); }, true},
    {F::not_equal, 2, [](At x) { return truth(x.a != x.b); }, true},
    {F::less, 2, [](At x) { return truth(x.a < x.b); }, true},
    {F::less_equal, 2, [](At x) { return truth(x.a <= x.b); }, true},
    {F::greater, 2, [](At x) { return truth(x.a > x.b); }, true},
    {F::greater_equal, 2, [](At x) { return truth(x.a >= x.b); }, true},
    {F::clip, 3, [](At x) { return minimum(maximum(x.a, x.b), x.c); }},
};

const std::vector<Row> rows_for_divisors{
    {F::div, 2, [](At x) { return x.a / x.b; }},
    {F::fmod, 2, [](At x) { return std::fmod(x.a, x.b); }},
    {F::floor_div, 2, [](At x) { return std::floor(x.a / x.b); }},
    {F::mod, 2, [](At x) { return x.a - x.b * std::floor(x.a / x.b); }},
};

const std::vector<Row> rows_for_floats{
    {F::div, 2, [](At x) { return x.a / x.b; }},
    {F::fmod, 2, [](At x) { return std::fmod(x.a, x.b); }},
    {F::pow, 2, [](At x) { return std::pow(x.a, x.b); }},
    {F::atan2, 2, [](At x) { return std::atan2(x.a, x.b); }},
    {F::square_gradient, 2, [](At x) { return chain(x.a, 2 * x.b); }},
    {F::tanh_gradient, 2, [](At x) { return chain(x.a, 1 - x.b * x.b); }},
    {F::sigmoid_gradient, 2, [](At x) { return chain(x.a, x.b * (1 - x.b)); }},
    {F::relu_gradient, 2, [](At x) { return x.b > 0 ? x.a : 0; }},
};

const std::vector<Row> rows_for_booleans{
    {F::logical_not, 1, [](At x) { return 1 - x.a; }},
    {F::logical_and, 2, [](At x) { return x.a * x.b; }},
    {F::logical_or, 2, [](At x) { return std::max(x.a, x.b); }},
    {F::logical_xor, 2, [](At x) { return truth(x.a != x.b); }},
    {F::equal, 2, [](At x) { return truth(x.a == x.b); }},
};

// Checks each row on every combination of `values`, on every instruction set.
void check_rows(const std::vector<Row>& rows, const Values& values, DType dtype) {
  CAPTURE(dtype);
  const Tensor column = tensor_of(values, {values.size()}, dtype);
  const Values held = column.to_vector<double>();
  for (const Row& row : rows) {
    CAPTURE(row.function);
    const Shape grid = Dims(row.arity, column.size());
    std::vector<Tensor> operands;
    for (Dims extents{column.size()}; extents.size() <= row.arity; extents.push_back(1)) {
      operands.push_back(column.reshape(extents).broadcast_to(grid));
    }
    const std::size_t n = held.size();
    Values exact(grid.size());
    for (std::size_t i = 0; i < exact.size(); ++i)
      exact[i] = row.formula({held[i % n], held[i / n % n], held[i / n / n]});
    const DType result = row.gives_boolean ? DType::boolean : dtype;
    const Values expected = tensor_of(exact, grid, result).to_vector<double>();
    // The C library's f32 functions may round the other way.
    const double tolerance = row.function == F::pow || row.function == F::atan2 ? (dtype == DType::f32) * 0x1p-23 : 0;
    const auto agree = [tolerance](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a / b - 1) < tolerance;
    };
    on_each_instruction_set([&] {
      const Values actual = mapped(row.function, operands, result).to_vector<double>();
      const std::size_t at = std::ranges::mismatch(actual, expected, agree).in1 - actual.begin();
      CHECK_MESSAGE(at == actual.size(), held[at % n], ", ", held[at / n % n], " gave ", actual[at]);
    });
  }
}

Values apply(Function function, DType dtype, const Values& a, const Values& b) {
  return mapped(function, {tensor_of(a, {a.size()}, dtype), tensor_of(b, {b.size()}, dtype)}, dtype)
      .to_vector<double>();
}

// Operands on which `function` is defined, whatever its arity.
std::vector<Tensor> operands_for(Function function, DType dtype, std::int64_t count) {
  const bool is_unary = function < F::add || (function >= detail::first_special && function < F::polygamma);
  const int arity = is_unary ? 1 : function == F::clip || function == F::where ? 3 : 2;
  std::vector<Tensor> operands(arity);
  for (int i = 0; i < arity; ++i) operands[i] = random_tensor({count}, dtype, i, is_floating(dtype) ? 0.1 : 1, 9);
  if (function == F::where) operands[0] = mapped(F::less, {operands[1], operands[2]}, DType::boolean);
  // Their second operand is the order of a derivative.
  if (function >= F::polygamma && function <= F::sinc) operands[1] = mapped(F::floor, {operands[1]}, dtype);
  return operands;
}

TEST_CASE("each instruction set has loops of its own") {
  std::set<kernels::Loop> loops;
  std::size_t sets = 0;
  on_each_instruction_set([&] {
    loops.insert(kernels::find_kernel(F::exp, DType::f32, DType::f32).loop);
    ++sets;
  });
  CHECK(loops.size() == sets);
}

TEST_CASE("floating loops match their formulas, on special values too") {
  for (const DType dtype : {DType::f32, DType::f64}) {
    check_rows(rows_for_all_numbers, {0, -0.0, 0.49999997, 0.5, -1.5, 2.5, -7, 8388609, 1e30, 1e-40, inf, -inf, nan},
               dtype);
    check_rows(rows_for_floats, {0, -0.0, 0.25, 1, -1, -1.5, 2, 3, -7, inf, -inf, nan}, dtype);
    check_rows(rows_for_divisors, {0.25, 1, -1, -1.5, 2, 3, -7}, dtype);
    CHECK(apply(F::floor_div, dtype, {1, 1, -1}, {0.1, 0, inf}) == Values{9, inf, -1});
  }
}

TEST_CASE("integer and boolean loops match their formulas") {
  for (const DType dtype : {DType::i32, DType::i64}) {
    check_rows(rows_for_all_numbers, {0, 1, -1, 2, -7, 100, -40'000}, dtype);
    check_rows(rows_for_divisors, {1, -1, 2, -2, 7, -7, 100}, dtype);
    CHECK(apply(F::pow, dtype, {2, -3, 0, 5}, {10, 3, 0, 1}) == Values{1024, -27, 1, 5});
  }
  check_rows(rows_for_divisors, {1, 2, 7, 200, 255}, DType::u8);
  check_rows(rows_for_booleans, {0, 1, 1, 0, 1, 0, 0, 0, 1}, DType::boolean);
}

TEST_CASE("integers wrap, and what they cannot do is an error") {
  on_each_instruction_set([] {
    CHECK(apply(F::add, DType::i32, {INT32_MAX}, {1}) == Values{INT32_MIN});
    CHECK(apply(F::div, DType::i32, {INT32_MIN}, {-1}) == Values{INT32_MIN});
    CHECK(apply(F::mod, DType::i64, {-0x1p63}, {-1}) == Values{0});
    CHECK(apply(F::sub, DType::u8, {1, 200}, {2, 100}) == Values{255, 100});
    CHECK(apply(F::maximum, DType::u8, {1}, {200}) == Values{200});
    CHECK_FAILS("division by zero", apply(F::floor_div, DType::i32, {1}, {0}));
    CHECK_FAILS("negative power -1", apply(F::pow, DType::i64, {2}, {-1}));
    CHECK_FAILS("not defined for i32; use cast", apply(F::atan2, DType::i32, {1}, {1}));
  });
}

TEST_CASE("where selects, and cast converts as reading does") {
  on_each_instruction_set([] {
    const Tensor values = tensor_of({0, 1, -1.5, 300, 1e30, -inf, nan}, {7}, DType::f64).broadcast_to({11, 7});
    const Tensor condition =
        tensor_of({1, 0, 0, 1, 1, 0, 1, 1, 0, 1, 0}, {11, 1}, DType::boolean).broadcast_to({11, 7});
    for (const DType from : all_dtypes) {
      CAPTURE(from);
      const Tensor x = tensor_of(values.to_vector<double>(), {11, 7}, from);
      const Tensor zero = Tensor::zeros({7}, from);
      const Tensor chosen = mapped(F::where, {condition, x, zero}, from);
      for (int row = 0; row < 11; ++row) CHECK(same_bits(chosen(row), condition(row, 0).item<bool>() ? x(row) : zero));
      for (const DType to : all_dtypes) {
        const Tensor expected = detail::dispatch(to, [&]<class T>() {
          return Tensor::from(x.to_vector<T>(), {11, 7});
        });
        CHECK(same_bits(mapped(F::cast, {x}, to), expected));
      }
    }
  });
}

TEST_CASE("the gradients of GELU match central differences, and vanish or reach one far out") {
  constexpr double step = 1e-5;
  const Tensor x = random_tensor({200}, DType::f32, 1, -7, 7);
  const auto at = [&](Function function, double shift) {
    const Tensor moved =
        mapped(F::add, {mapped(F::cast, {x}, DType::f64), Tensor::full({}, shift, DType::f64)}, DType::f64);
    return mapped(function, {moved}, DType::f64).to_vector<double>();
  };
  on_each_instruction_set([&] {
    for (const auto& [function, gradient] :
         {std::pair(F::gelu, F::gelu_gradient), {F::gelu_tanh, F::gelu_tanh_gradient}}) {
      const Values above = at(function, step);
      const Values below = at(function, -step);
      for (const DType dtype : {DType::f32, DType::f64}) {
        const Values slopes = apply(gradient, dtype, Values(200, 1), x.to_vector<double>());
        double worst = 0;
        for (int i = 0; i < 200; ++i) worst = maximum(worst, std::abs(slopes[i] - (above[i] - below[i]) / (2 * step)));
        CHECK(worst < (dtype == DType::f32 ? 2e-6 : 1e-9));
        CHECK(apply(gradient, dtype, {2, 2, 2, 2, 0}, {-inf, -1e30, 1e30, inf, nan}) == Values{0, 0, 2, 2, 0});
      }
    }
  });
}

TEST_CASE("every loop gives an element the same bits wherever it lies, and writes nothing past the end") {
  constexpr std::int64_t longest = 67;
  on_each_instruction_set([&] {
    for (int index = 0; index < detail::function_count; ++index) {
      const auto function = static_cast<Function>(index);
      const bool gives_boolean =
          function == F::is_nan || function == F::is_finite || (function >= F::equal && function <= F::greater_equal);
      for (const DType dtype : {DType::f32, DType::f64, DType::i32}) {
        const DType result = gives_boolean ? DType::boolean : dtype;
        const kernels::Loop loop = kernels::find_kernel(function, dtype, result).loop;
        if (loop == nullptr) continue;
        const std::vector<Tensor> operands = operands_for(function, dtype, longest);
        const Tensor whole = mapped(function, operands, result);
        for (const std::int64_t count : {0, 1, 3, 7, 15, 17, 33}) {
          std::array<const std::byte*, kernels::max_operands> addresses{};
          for (std::size_t i = 0; i < operands.size(); ++i) addresses[i] = operands[i].view()(5).bytes();
          Tensor out = Tensor::full({longest}, 1, result);
          loop(addresses.data(), out.mutable_ref().bytes(), count);
          CHECK_MESSAGE(same_bits(out(Slice{0, count}), whole(Slice{5, 5 + count})), index, " on ", count);
          CHECK_MESSAGE(same_bits(out(Slice{count}), Tensor::full({longest - count}, 1, result)), index, " on ", count);
        }
      }
    }
  });
}

TEST_CASE("a column is broadcast along rows of any length") {
  on_each_instruction_set([] {
    for (const DType dtype : {DType::boolean, DType::f32, DType::f64}) {
      for (const int columns : {2, 3, 4, 5, 8, 9, 16, 17, 64, 65, 1000}) {
        CAPTURE(columns);
        const Tensor x = random_tensor({7001 / columns, 1}, DType::f64, 1);
        const Tensor column = dtype == DType::boolean ? mapped(F::less, {x, Tensor::zeros({}, DType::f64)}, dtype)
                                                      : mapped(F::cast, {x}, dtype);
        const Tensor rows = column.broadcast_to({x.size(), columns});
        CHECK(same_bits(mapped(F::cast, {rows}, DType::f64), mapped(F::cast, {rows.contiguous()}, DType::f64)));
      }
    }
  });
}

TEST_CASE("map gives any layout the bits of its contiguous copy, on one thread or two") {
  for (const Shape& shape : {Shape{2, 3, 5}, Shape{7, 211, 3}, Shape{3, 11, 2500}}) {
    const Tensor x = random_tensor(shape, DType::f32, 1);
    const Tensor transposed = x.permute({2, 1, 0}).contiguous().permute({2, 1, 0});
    for (const Tensor& y : {x, transposed, x(0, 0, 0), x(0, 1), x(1), x(ellipsis, Slice{0, 1}), x(Slice{}, Slice{0, 1}),
                            x(0, Slice{}, Slice{0, 1}), x(Slice{.step = -1}), x(ellipsis, Slice{.step = -1})}) {
      CAPTURE(detail::list_text(y.strides()));
      const Tensor expected = with_threads(1, [&] {
        return mapped(F::gelu_gradient, {x, y.broadcast_to(shape).contiguous()}, DType::f32);
      });
      with_threads(2, [&] {
        CHECK(same_bits(mapped(F::gelu_gradient, {x, y}, DType::f32), expected));
        Tensor wide = Tensor::empty({shape[0], shape[1], 2 * shape[2]});
        const TensorRef out = wide.mutable_ref()(ellipsis, Slice{.step = -2});
        kernels::map(F::gelu_gradient, transposed, y, out);
        CHECK(same_bits(out, expected));
      });
    }
  }
}

}  // namespace
}  // namespace lacuna::test
