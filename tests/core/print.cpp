// The expected strings are those of str(array) in NumPy 2.1.
#include "core/src/print.hpp"

#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

std::string printed(const std::vector<double>& values, DType dtype = DType::f32) {
  return to_string(tensor_of(values, {values.size()}, dtype));
}

std::vector<double> steps(int count, double first, double step) {
  std::vector<double> values(count);
  for (int i = 0; i < count; ++i) values[i] = first + step * i;
  return values;
}

TEST_CASE("floats print with the fewest digits that tell them apart, lined up at the point") {
  CHECK(printed({1, 2.5, -3}) == "[ 1.   2.5 -3. ]");
  CHECK(printed({0.1, 0.2, 1.0 / 3}) == "[0.1        0.2        0.33333334]");
  CHECK(printed({0.1, 1.0 / 3}, DType::f64) == "[0.1        0.33333333]");
  CHECK(printed({123456.789, 1234.5}) == "[123456.79   1234.5 ]");
  CHECK(printed({1e7, 2e7}) == "[10000000. 20000000.]");
  CHECK(printed({0.0, -0.0}) == "[ 0. -0.]");
  CHECK(printed({nan, inf, -inf, 1.5}) == "[ nan  inf -inf  1.5]");
  CHECK(printed({nan, -nan}) == "[nan nan]");
}

TEST_CASE("floats of a wide range print with exponents") {
  CHECK(printed({1e-5, 1, 100}) == "[1.e-05 1.e+00 1.e+02]");
  CHECK(printed({1e-5, nan, 1.0 / 3}) == "[9.9999997e-06           nan 3.3333334e-01]");
  CHECK(printed({1, 1001}, DType::f64) == "[1.000e+00 1.001e+03]");
  CHECK(printed({1e10, 2.5e-3}, DType::f64) == "[1.0e+10 2.5e-03]");
  CHECK(printed({1e100, 1.5}, DType::f64) == "[1.0e+100 1.5e+000]");
}

TEST_CASE("a scalar prints without brackets") {
  CHECK(to_string(Tensor::full({}, 2)) == "2.0");
  CHECK(to_string(Tensor::full({}, 0.1)) == "0.1");
  CHECK(to_string(Tensor::full({}, 1e20, DType::f64)) == "1e+20");
  CHECK(to_string(Tensor::full({}, 1e-5, DType::f64)) == "1e-05");
  CHECK(to_string(Tensor::full({}, 7, DType::i64)) == "7");
  CHECK(to_string(Tensor::full({}, true, DType::boolean)) == "True");
}

TEST_CASE("integers and booleans print in columns") {
  CHECK(printed({1, 1}, DType::boolean) == "[ True  True]");
  CHECK(printed({0, 255}, DType::u8) == "[  0 255]");
  CHECK(to_string(tensor_of({1, -20, 300, 4}, {2, 2}, DType::i32)) == "[[  1 -20]\n [300   4]]");
  CHECK(to_string(counting({2, 2, 2})) == "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
  CHECK(to_string(counting({2, 1, 1, 2})) == "[[[[0 1]]]\n\n\n [[[2 3]]]]");
  CHECK(to_string(Tensor::zeros({2, 0})) == "[]");
}

TEST_CASE("long rows wrap") {
  CHECK(printed(steps(14, 100, 0.25)) ==
        "[100.   100.25 100.5  100.75 101.   101.25 101.5  101.75 102.   102.25\n"
        " 102.5  102.75 103.   103.25]");
  CHECK(to_string(counting({2, 30})) ==
        "[[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n"
        "  24 25 26 27 28 29]\n"
        " [30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53\n"
        "  54 55 56 57 58 59]]");
}

TEST_CASE("large tensors are elided") {
  CHECK(to_string(counting({1001})) == "[   0    1    2 ...  998  999 1000]");
  CHECK(printed(steps(1001, 0, 0.125)) == "[  0.      0.125   0.25  ... 124.75  124.875 125.   ]");
  CHECK(to_string(counting({40, 40})) ==
        "[[   0    1    2 ...   37   38   39]\n"
        " [  40   41   42 ...   77   78   79]\n"
        " [  80   81   82 ...  117  118  119]\n"
        " ...\n"
        " [1480 1481 1482 ... 1517 1518 1519]\n"
        " [1520 1521 1522 ... 1557 1558 1559]\n"
        " [1560 1561 1562 ... 1597 1598 1599]]");
  CHECK(to_string(Tensor::zeros({}, DType::u8).broadcast_to({std::int64_t{1} << 40})) == "[0 0 0 ... 0 0 0]");
}

TEST_CASE("fmt prints tensors, views, shapes and dtypes") {
  const Tensor x = counting({2, 2}).permute({1, 0});
  CHECK(fmt::format("{}{} {}", x.dtype(), x.shape(), x) == "i64[2, 2] [[0 2]\n [1 3]]");
  CHECK(fmt::format("{} {}", x.view()(1), Shape{any_size, 3}) == "[1 3] [?, 3]");
}

TEST_CASE("a hidden entry prints as dashes and does not affect the others") {
  const Tensor valid = Tensor::from<bool>({true, false, true}, {3});
  CHECK(detail::to_string_with_gaps(tensor_of({1, 1e30, 2.5}, {3}), valid) == "[1.   -- 2.5]");
}

}  // namespace
}  // namespace lacuna::test
