#include <lacuna/lacuna.hpp>

#include "tests/support/errors.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/support/tensors.hpp"

namespace lacuna::test {
namespace {

using nn::Imputer;
using nn::ImputerMethod;

/// Columns: a wave, twice that wave plus one, a counter and a constant. The wave has noise that no line can follow.
Var readings(std::int64_t rows, std::uint64_t seed) {
  Rng rng(seed);
  const Var steps = cast(arange(rows), DType::f32);
  const Var wave = sin(steps / 5) + normal(rng, rows, {.stddev = 0.3});
  return stack({wave, 2 * wave + 1 + normal(rng, rows, {.stddev = 0.05}), steps, full(rows, 7)}, 1);
}

/// With NaN under the mask.
Masked damaged(const Var& whole, double share = 0.15) {
  Rng rng(9);
  return mask_nan(hold_out(rng, Masked(whole), share).kept.fill(nan));
}

Tensor shown(const Masked& x) { return cast(x, DType::f64).fill(nan).value(); }

const Imputer& series_imputer() {
  static const Imputer imputer = Imputer::fit(
      {.numbers = damaged(readings(300, 1)), .times = arange(300), .groups = zeros(300, DType::i64)}, {.steps = 80});
  return imputer;
}

TEST_CASE("each column gets the method that suits it, and values that were given stay") {
  const Var truth = readings(300, 2);
  const Masked given = damaged(truth);
  const nn::Imputation filled =
      series_imputer()({.numbers = given, .times = arange(300), .groups = zeros(300, DType::i64)});
  CHECK(all(filled.numbers.valid()).item<bool>());
  CHECK(all(filled.numbers == given).item<bool>());
  const auto errors = [&](const Masked& fills) { return mean(mask(abs(fills - truth), !given.valid()), 0); };
  CHECK(errors(filled.numbers)(0).item() < 0.5 * errors(interpolate(given, 0))(0).item());
  CHECK(errors(filled.numbers)(2).item() < 0.1);
  CHECK(errors(filled.numbers)(3).item() == 0);
  CHECK(series_imputer().report().methods[2] == ImputerMethod::interpolation);
  CHECK(all(filled.low.valid() != given.valid()).item<bool>());
}

TEST_CASE("the order of the rows and the contents of other groups change no fill") {
  const Masked own = damaged(readings(40, 3));
  const Tensor alone =
      shown(series_imputer()({.numbers = own, .times = arange(40), .groups = zeros(40, DType::i64)}).numbers);
  Rng rng(4);
  const Var order = permutation(rng, 80);
  const nn::Imputation mixed =
      series_imputer()({.numbers = take(concat({own, -1e3 * damaged(readings(40, 5)) + 0.123}), order),
                        .times = take(tile(arange(40), 2), order),
                        .groups = take(arange(80) / 40, order)});
  CHECK(max(abs(take(mixed.numbers, argsort(order))(Slice{0, 40}) - cast(alone, DType::f32))).item() < 1e-4);
}

TEST_CASE("intervals hold nine in ten values, also of later rows that are noisier") {
  const Imputer imputer = Imputer::fit({.numbers = damaged(readings(1500, 1)(ellipsis, Slice{0, 2}))}, {.steps = 100});
  for (const double noise : {0.0, 0.3}) {
    Rng rng(6);
    const Var truth = readings(5000, 7)(ellipsis, Slice{0, 2}) + normal(rng, {5000, 2}, {.stddev = noise});
    const nn::Imputation filled = imputer({.numbers = damaged(truth)});
    const double covered = mean(filled.low <= truth && truth <= filled.high, all_axes, {.dtype = DType::f64}).item();
    CHECK(std::abs(covered - 0.9) < 0.05);
  }
}

TEST_CASE("one wild value is kept, and spoils neither its column nor the others") {
  const Var truth = readings(400, 1)(ellipsis, Slice{0, 2});
  const Var is_wild = reshape(arange(800), {400, 2}) == 20;
  const Masked given = where(is_wild, Masked(full_like(truth, 999'999)), damaged(truth));
  const nn::Imputation filled = Imputer::fit({.numbers = given}, {.steps = 40})({.numbers = given});
  CHECK(filled.numbers(10, 0).item() == 999'999);
  CHECK(max(median(mask(abs(filled.numbers - truth), !given.valid()), 0)).item() < 0.1);
  CHECK(max(median(filled.high - filled.low, 0)).item() < 3);
}

TEST_CASE("categories are filled from numbers, and a label that is new is kept") {
  const Var numbers = readings(300, 1)(ellipsis, Slice{0, 1});
  const Var labels = cast(numbers > 0, DType::i64) * 2;
  const Masked given = cast(damaged(cast(labels, DType::f32)), DType::i64);
  const Imputer imputer = Imputer::fit({.numbers = numbers, .categories = given}, {.steps = 80});
  const Masked wrong = mask(imputer({.numbers = numbers, .categories = given}).categories != labels, !given.valid());
  CHECK(count_nonzero(wrong).item() < 0.1 * count(wrong).item());
  CHECK(imputer.report().chosen.categories.value_or(1) < 0.1);
  CHECK(imputer({.numbers = zeros({1, 1}), .categories = full({1, 1}, 9, DType::i64)}).categories.item() == 9);
}

TEST_CASE("one row, an empty column, infinities and repeated times all work") {
  const Masked row = mask_nan(tensor_of({1, nan}, {1, 2}));
  const Masked same = Imputer::fit({.numbers = row}, {.steps = 1})({.numbers = row}).numbers;
  CHECK(same_bits(shown(same), shown(row)));

  const nn::ImputerRows rows{.numbers = mask_nan(tensor_of({2, inf, nan, 5, 2, nan, 2, 5}, {4, 2}, DType::f64)),
                             .times = mask_nan(tensor_of({3, 3, nan, 1}, {4}))};
  const Imputer imputer = Imputer::fit(rows, {.steps = 1});
  CHECK(shown(imputer(rows).numbers).to_vector<double>() == std::vector<double>{2, inf, 2, 5, 2, 5, 2, 5});
  CHECK(imputer({.numbers = zeros({0, 2}), .times = zeros(0)}).numbers.shape() == Shape{0, 2});
}

TEST_CASE("rows that do not fit get an error that says how") {
  CHECK_FAILS("no rows", Imputer::fit({.numbers = zeros({0, 2})}));
  CHECK_FAILS("the times are [2], not [3]", Imputer::fit({.numbers = zeros({3, 2}), .times = zeros(2)}));
  CHECK_FAILS("the code -1", Imputer::fit({.categories = full({3, 1}, -1, DType::i64)}));
  CHECK_FAILS("more than 4096", Imputer::fit({.categories = full({3, 1}, 1'000'000'000'000, DType::i64)}));
  CHECK_FAILS("fitted on 4 numeric columns", series_imputer()({.numbers = zeros({3, 2})}));
  CHECK_FAILS("fitted with groups", series_imputer()({.numbers = zeros({3, 4}), .times = zeros(3)}));
}

TEST_CASE("a saved imputer fills with the same bits, and a damaged one is refused") {
  const ScratchFolder scratch;
  const nn::ImputerRows rows{.numbers = damaged(readings(30, 8)), .times = arange(30), .groups = arange(30) / 20};
  series_imputer().save(scratch / "model");
  const Imputer loaded = Imputer::load(scratch / "model");
  CHECK(same_bits(shown(loaded(rows).high), shown(series_imputer()(rows).high)));
  CHECK(loaded.report().chosen.numbers == series_imputer().report().chosen.numbers);

  Safetensors file = load_safetensors(scratch / "model");
  file.tensors["outline"] = (file.tensors["outline"] * 1'000'000).value();
  save_safetensors(scratch / "model", file.tensors, file.metadata);
  CHECK_FAILS("its outline is damaged", Imputer::load(scratch / "model"));
}

// These two files are never written again. The model is cut to two networks, and set to use every method that reads
// rows.
TEST_CASE("an imputer of format 1 fills as it did") {
  const NamedTensors known = load_safetensors("tests/nn/imputer/format_1_rows.safetensors").tensors;
  const nn::Imputation filled = Imputer::load("tests/nn/imputer/format_1.safetensors")(
      {.numbers = mask_nan(known.at("numbers")),
       .categories = Masked(known.at("codes"), known.at("codes") >= 0),
       .times = known.at("times")});
  CHECK(all(filled.numbers.valid() && filled.categories.valid()).item<bool>());
  CHECK(all(filled.high.valid() == is_nan(Var(known.at("numbers")))).item<bool>());
  CHECK(max(abs(filled.numbers - known.at("filled"))).item() < 1e-3);
  CHECK(max(abs(filled.high - known.at("high"))).item() < 1e-3);
  CHECK(all(filled.categories == known.at("labels")).item<bool>());
}

}  // namespace
}  // namespace lacuna::test
